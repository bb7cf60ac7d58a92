/** A spec as a real topology, through the public builder. */
import { agg, count, hopping, schema, session, sliding, topology, tumbling } from 'tidemark'
import * as user from './spec.js'
import { keyingOf, tableKeyOf, withoutKey } from './tables.js'

const Item = schema({
  type: 'record',
  name: 'Item',
  fields: [
    { name: 'k', type: ['null', 'string'] },
    { name: 'j', type: ['null', 'int'] },
    { name: 'v', type: ['null', 'double'] },
    { name: 's', type: 'string' },
  ],
})

function windowOf(window: user.Window | undefined) {
  switch (window?.kind) {
    case 'hopping':
      return window.size === window.hop ? tumbling(window.size) : hopping(window.size, window.hop)
    case 'day':
      return tumbling('1d', { zone: window.zone })
    case 'session':
      return session(window.gap)
    case 'sliding':
      return sliding(window.size)
    case 'count':
      return count(window.size, { every: window.every })
  }
}

function aggregator({ kind, where, withTies }: user.Column) {
  const options = where === undefined ? undefined : { where: user.passes(where) }
  const [name, field] = kind.split(' ')
  if (name === 'inAnyOrder' || name === 'inOrder')
    return agg.custom({ ...((name === 'inOrder' ? user.inOrder : user.inAnyOrder) as any), ...options })
  if (name === 'top' || name === 'bottom')
    return (agg[name] as any)(2, field, withTies ? { ...options, withTies } : options)
  return field ? (agg as any)[name](field, options) : (agg as any)[name](options)
}

const columnsOf = (node: any) =>
  Object.fromEntries(node.columns.map((each: any, at: number) => [`c${at}`, aggregator(each)]))

function keyed(node: any, name: string, [first, second]: any[]) {
  if (node.op === 'toTable') return first.toTable(name, { key: node.keys })
  if (node.op === 'changes') return first.changes()
  if (node.op === 'tableJoin') {
    const on = Object.fromEntries(node.keys.map((key: string, at: number) => [key, node.rightKeys[at]]))
    const [left, right] = [node.keys, node.rightKeys].map((fields, side) =>
      keyingOf(node).onKey[side] ? [first, second][side].map(withoutKey(fields)) : [first, second][side],
    )
    return left[node.kind](name, right, { on, as: 'other' })
  }
  if (node.op === 'join') {
    const { kind, lower, upper, window, ...rest } = node.reach
    const on = Object.fromEntries(node.keys.map((key: string, at: number) => [key, node.rightKeys[at]]))
    const reach = kind === 'interval' ? { within: [lower, upper] } : { window: windowOf(window), ...rest }
    return first[node.kind](name, second, { on, as: 'other', ...reach })
  }
  const grouped = first.groupBy(...node.keys)
  const groups = node.window ? grouped.window(windowOf(node.window), { early: node.early }) : grouped
  switch (node.op) {
    case 'aggregate':
    case 'regroup':
      return groups.aggregate(name, columnsOf(node))
    case 'top':
      return groups.top(name, node.count, { by: node.by })
    case 'reduce':
      return node.initial ? groups.reduce(name, user.chain, { s: 'start' }) : groups.reduce(name, user.chain)
    case 'dedupe':
      return groups.dedupe(name, { within: node.within })
    case 'process':
      return groups.process(name, { ttl: node.ttl, ...user.keyedLogic(node.unit, node.repeats) })
  }
  const options = { sortBy: node.sortBy }
  if (!second) return groups.mapGroups(name, (rows: any, group: any) => user.overGroups([rows], group), options)
  const both = (rows: any, others: any, group: any) => user.overGroups([rows, others], group)
  return groups.coGroup(name, second.groupBy(...node.keys), both, options)
}

/** Whether an input is taken as a stream, which of a table is its versions. */
function takesStream(node: any, side: number): boolean {
  if (node.ofStream) return true
  if (['regroup', 'top', 'tableJoin', 'changes'].includes(node.op) || (node.op === 'join' && side === 1)) return false
  return 'keys' in node || ['merge', 'flatMap'].includes(node.op)
}

function streamOf(t: any, node: user.Node, given: any[], counts?: (row: any) => boolean) {
  // The release, whose jobs the simulation upgrades, has no such step, and gives the versions unasked.
  const inputs = given.map((input, side) =>
    tableKeyOf(node.inputs[side]) && takesStream(node, side) ? (input.versions?.() ?? input) : input,
  )
  const [input] = inputs
  switch (node.op) {
    case 'source': {
      const time = node.timed ? { time: 'ts', grace: node.grace, closeAfterQuiet: false, idle: '1d' } : {}
      const source = node.tableKey ? t.table(node.name, { key: node.tableKey, ...time }) : t.source(node.name, time)
      return counts ? source.filter(counts) : source
    }
    case 'map':
      return input.map(user.mapped(node.salt))
    case 'filter':
      return input.filter(user.passes(node.salt))
    case 'flatMap':
      return input.flatMap(user.several(node.salt))
    case 'assert':
      return input.assert(user.holds(node.salt), 'does not hold')
    case 'convert':
      return input.convert({ v: 'string?' }).convert({ v: 'number?' })
    case 'reshape':
      return input.reshape(Item)
    case 'call':
      return input
        .call(node.name, async (row: any) => user.answer(node.salt)(row), { as: 'answer', concurrency: 3 })
        .map(user.digest)
    case 'branch':
      return input.branch({ first: user.passes(node.salt), second: user.passes(node.salt + 1) })[node.take]
    case 'merge':
      return input.merge(...inputs.slice(1))
  }
  const [outer, inner] = node.name.split('/')
  const stream = inner ? input.pipe(outer, () => keyed(node, inner, inputs)) : keyed(node, outer, inputs)
  return stream.map(user.digest)
}

/** A record for which `counts` is false moves time, and reaches no step. */
export function build({ nodes, sinks }: user.Spec, counts?: (row: any) => boolean) {
  return topology('random', (t) => {
    const streams = new Map<user.Node, any>()
    for (const node of nodes)
      streams.set(
        node,
        streamOf(
          t,
          node,
          node.inputs.map((input) => streams.get(input)),
          counts,
        ),
      )
    for (const [index, node] of sinks.entries()) streams.get(node).to(`out${index}`)
  })
}
