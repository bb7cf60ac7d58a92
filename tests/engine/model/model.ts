/** What a topology must give, worked out from the rules of time over whole lists: no tasks, watermarks in flight or state. */
import { type Event, inOrderOf, keyOf, timeOf, windowsAt } from './events.js'
import { runKeyed } from './keyed.js'
import * as user from './spec.js'
import { isRunning, isTableStep, runTable, tabulatesStream } from './tables.js'

type Node = user.Node

export class TooLarge extends Error {}

const isKeyed = (node: Node) => 'keys' in node
const isLookup = (node: Node) => node.op === 'join' && node.reach.kind === 'reference'
const merges = (node: Node) => node.op === 'aggregate' && node.columns.every(({ kind }) => kind !== 'inOrder')

/** The sources and keyed steps whose rows reach a node through stateless steps alone. */
export const rootsOf = (node: Node): Node[] =>
  node.op === 'source' || isKeyed(node) ? [node] : node.inputs.flatMap(rootsOf)

/** With `judged`, those records are the late ones. */
export function model(spec: user.Spec, input: user.Input, judged?: Set<string>) {
  const sources = spec.nodes.filter((node) => node.op === 'source')
  const keyedAfter = (root: Node) =>
    spec.nodes.filter((node) => isKeyed(node) && node.inputs.flatMap(rootsOf).includes(root))
  const kept = { late: [] as string[], bad: [] as string[], nulls: 0 }

  /** A stream's step takes its versions, or those of a table that is made of it. */
  const isWantedInTime = (table: Node): boolean =>
    keyedAfter(table).some((node) => tabulatesStream(node) || !isTableStep(node) || isWantedInTime(node))

  function findsLate(root: Node, time: number, watermark: number): boolean {
    return keyedAfter(root).some((node: any) => {
      if (isLookup(node)) return findsLate(node, time, watermark)
      if (isTableStep(node)) return isWantedInTime(node) && time < watermark
      if (!merges(node)) return time < watermark
      if (isRunning(node)) return isWantedInTime(node) && time < watermark
      return ['hopping', 'day'].includes(node.window.kind)
        ? windowsAt(node.window, time)[0][1] <= watermark
        : time < watermark
    })
  }

  function stateless(node: Node, inputs: Event[][]): Event[] {
    const { salt, take } = node as any
    const each = (apply: (row: any) => unknown) =>
      inputs[0].map((event) => ({ ...event, row: event.row && apply(event.row) }))
    const keep = (test: (row: any) => boolean) => each((row) => (test(row) ? row : null))
    const sibling = (event: Event, row: unknown, index: number) => ({ ...event, row, order: [...event.order, index] })
    switch (node.op) {
      case 'map':
        return each(user.mapped(salt))
      case 'filter':
        return keep(user.passes(salt))
      case 'branch':
        return keep(
          (row) => take === (user.passes(salt)(row) ? 'first' : user.passes(salt + 1)(row) ? 'second' : 'rest'),
        )
      case 'reshape':
        return each(({ k, j, v, s }) => ({ k, j, v, s }))
      case 'call':
        return each((row) => user.digest({ ...row, answer: user.answer(salt)(row) }))
      case 'flatMap':
        return inputs[0].flatMap((event) =>
          (event.row ? user.several(salt)(event.row) : []).map((row, at) => sibling(event, row, at)),
        )
      case 'merge': {
        const roots = node.inputs.map(rootsOf)
        const severalWays = ({ root }: Event) => roots.filter((some) => some.includes(root)).length > 1
        return inputs.flatMap((events, at) =>
          events.map((event) => (severalWays(event) ? sibling(event, event.row, at) : event)),
        )
      }
      default:
        return inputs[0]
    }
  }

  function failsAssertion(event: Event): boolean {
    const reaching = (node: Node): Event[] =>
      node === event.root
        ? [event]
        : node.op === 'source' || isKeyed(node)
          ? []
          : stateless(node, node.inputs.map(reaching))
    return spec.nodes.some(
      (node) => node.op === 'assert' && reaching(node).some(({ row }) => row && !user.holds(node.salt)(row)),
    )
  }

  function read(source: (typeof sources)[number]): Event[] {
    return input.get(source.name)!.flatMap((messages, partition) => {
      let watermark = -Infinity
      return messages.flatMap((message, offset) => {
        const place = `${source.name} ${partition} ${offset}`
        const row = 'row' in message ? message.row : null
        const time = row && source.timed ? row.ts : message.timestamp
        const event: Event = { row, order: [time, 0, sources.indexOf(source), partition, offset], root: source }
        event.key =
          'remove' in message ? message.remove : source.tableKey && row ? keyOf(source.tableKey, event) : undefined
        event.tombstone = 'remove' in message
        if ('row' in message && row === null) kept.nulls++
        else if (time === null || failsAssertion(event)) kept.bad.push(place)
        else {
          event.late = judged?.has(place) ?? (source.timed && !spec.bounded && findsLate(source, time, watermark))
          if (event.late) kept.late.push(place)
          if (!event.tombstone)
            watermark = Math.max(watermark, Math.floor(Math.min(time, message.timestamp)) - source.grace)
          return [event]
        }
        return []
      })
    })
  }

  const records = new Map<Node, Event[]>(sources.map((source) => [source, read(source)]))
  const greatestOf = (node: Node): number =>
    Math.max(
      ...(records.get(node)?.map(timeOf) ?? node.inputs.slice(0, isLookup(node) ? 1 : undefined).map(greatestOf)),
    )
  const known = new Map<string, Event[]>()

  function eventsOf(node: Node, forSink: boolean): Event[] {
    const id = `${node.name} ${forSink}`
    if (!known.has(id)) known.set(id, records.get(node) ?? compute(node, forSink))
    if (!judged && known.get(id)!.length > 1500) throw new TooLarge()
    return known.get(id)!
  }

  function compute(node: Node, forSink: boolean): Event[] {
    if (!isKeyed(node))
      return stateless(
        node,
        node.inputs.map((from) => eventsOf(from, forSink)),
      )
    if (isTableStep(node) || node.op === 'changes') {
      const isFinal = forSink && node.op !== 'changes'
      const inputs = node.inputs.map((from) =>
        eventsOf(from, isFinal && !tabulatesStream(node)).filter(
          ({ row, late }) => (isFinal || !late) && (row || !tabulatesStream(node)),
        ),
      )
      if (!judged && !isFinal && inputs.flat().length > 200) throw new TooLarge()
      return runTable(node, inputs, isFinal)
    }
    const takesLate = isLookup(node) || (isRunning(node) && merges(node) && forSink)
    const takesTable = node.op === 'join' && ['asOf', 'reference'].includes(node.reach.kind)
    const inputs = node.inputs.map((from, side) =>
      inOrderOf(
        eventsOf(from, isLookup(node) && side === 1).filter(
          ({ row, late }) => (takesLate || !late) && (row || (takesTable && side === 1)),
        ),
      ),
    )
    return runKeyed(node, inputs, { greatest: spec.bounded ? greatestOf(node) : Infinity, forSink })
  }

  /** A row that is gone is a tombstone only where it replaces one: in a table that is read, not in one worked out. */
  const outputs = spec.sinks.map((node) =>
    eventsOf(node, true).filter(({ row, root }) => row || (root.op === 'source' && root.tableKey)),
  )
  return { outputs, ...kept }
}
