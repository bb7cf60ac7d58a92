/** Tables, each worked out from scratch from the whole of its inputs' rows. Nothing here is ever taken back. */
import { columnOf, compare, type Event, groupsOf, inOrderOf, keyOf, timeOf } from './events.js'
import { canonical, digest, type Node } from './spec.js'

type Keyed = { key: unknown[]; row: any }
type Join = Extract<Node, { op: 'tableJoin' }>

export const isRunning = (node: Node) => (node.op === 'aggregate' || node.op === 'reduce') && !node.window
export const isTableStep = ({ op }: Node) => ['toTable', 'regroup', 'top', 'tableJoin'].includes(op)
export const tabulatesStream = (node: Node) => node.op === 'toTable' || (node.op === 'top' && !!node.ofStream)

/** The key of the table that a node's rows still are. */
export function tableKeyOf(node: Node): string[] | undefined {
  if (node.op === 'source') return node.tableKey
  if (node.op === 'top') return [...node.keys, 'rank']
  if (node.op === 'tableJoin') {
    const [left, right] = node.inputs.map((input) => tableKeyOf(input)!)
    return { match: node.keys, left, both: [...left, ...right.map((field) => `other.${field}`)] }[keyingOf(node).by]
  }
  if ('keys' in node) return isRunning(node) || isTableStep(node) ? node.keys : undefined
  return ['merge', 'flatMap', 'call'].includes(node.op) ? undefined : tableKeyOf(node.inputs[0])
}

/** `onKey` says which sides are matched by their own key, and not by their fields. */
export function keyingOf({ inputs, keys, rightKeys, kind }: Join) {
  const [left, right] = [keys, rightKeys].map(
    (on, side) => `${on.toSorted()}` === `${tableKeyOf(inputs[side])!.toSorted()}`,
  )
  const givesRight = kind === 'rightJoin' || kind === 'outerJoin'
  const by = givesRight && left && right ? 'match' : kind === 'antiJoin' || (right && !givesRight) ? 'left' : 'both'
  return { by, givesRight, onKey: [by === 'match', right] } as const
}

/** The rows that these versions and deletions leave, by key. */
export function currentRows(events: Event[]): Keyed[] {
  const rows = groupsOf(inOrderOf(events), ({ key }) => key).flatMap((versions) => {
    const marks = versions.filter(({ tombstone, root }) => tombstone && (root as any).timed)
    const last = versions.findLast((version) => !marks.includes(version))
    const deletes = ({ order }: Event) =>
      order[3] === last!.order[3] ? order[4] > last!.order[4] : compare(order, last!.order) > 0
    return last?.row && !marks.some(deletes) ? [{ key: last.key!, row: last.row }] : []
  })
  return rows.sort((a, b) => compare(a.key, b.key))
}

const fieldsOf = (names: string[], key: unknown[]) => Object.fromEntries(names.map((name, at) => [name, key[at]]))
const without = (row: object, names: string[]) =>
  Object.fromEntries(Object.entries(row).filter(([name]) => !names.includes(name)))
export const withoutKey = (names: string[]) => (row: object) => without(row, names)

function joined(node: Join, inputs: Keyed[][]): Keyed[] {
  const { kind, keys, rightKeys } = node
  const { by, givesRight, onKey } = keyingOf(node)
  const names = node.inputs.map((input) => tableKeyOf(input)!)
  const [lefts, rights] = [keys, rightKeys].map((on, side) =>
    inputs[side].map(({ key, row }) => ({
      key,
      row: onKey[side] ? without(row, on) : row,
      match: on.map((field) => (onKey[side] ? key[names[side].indexOf(field)] : (row[field] ?? null))),
    })),
  )
  type Side = (typeof lefts)[0] | undefined
  const matches = (a: Side, b: Side) => !a!.match.includes(null) && compare(a!.match, b!.match) === 0
  const result = (left: Side, right: Side): Keyed => {
    const { match } = (left ?? right)!
    const both = [left, right].flatMap((side, at) => side?.key ?? names[at].map(() => null))
    const { key: own } = (left ?? right)!
    const isPlain = !match.includes(null) || (left && own.length === match.length)
    const key = {
      left: left?.key,
      both: !left && both.every((value) => value === null) ? [...both, 'right'] : both,
      match: isPlain ? match : [...own, left ? 'left' : 'right'],
    }[by]!
    return { key, row: { ...(left?.row ?? fieldsOf(keys, match)), other: right?.row } }
  }
  return [
    ...lefts.flatMap((left) => {
      const found = rights.filter((right) => matches(left, right))
      if (found.length > 0) return kind === 'antiJoin' ? [] : found.map((right) => result(left, right))
      return kind === 'join' || kind === 'rightJoin' ? [] : [result(left, undefined)]
    }),
    ...rights
      .filter((right) => givesRight && !lefts.some((left) => matches(left, right)))
      .map((right) => result(undefined, right)),
  ]
}

function resultsOf(node: Node, inputs: Keyed[][]): Keyed[] {
  if (node.op === 'tableJoin') return joined(node, inputs)
  if (node.op !== 'regroup' && node.op !== 'top') return inputs[0]
  return groupsOf(inputs[0], (each) => keyOf(node.keys, each as Event)).flatMap((members) => {
    const key = keyOf(node.keys, members[0] as Event)
    const rows = members.map(({ row }) => row)
    if (node.op === 'regroup') {
      const columns = Object.fromEntries(node.columns.map((column, at) => [`c${at}`, columnOf(column, rows)]))
      return [{ key, row: { ...columns, ...fieldsOf(node.keys, key) } }]
    }
    const ranked = rows.toSorted((a, b) =>
      node.by.reduce((found, by) => found || (by[0] === '-' ? compare(b[by[1]], a[by[1]]) : compare(a[by], b[by])), 0),
    )
    return ranked.slice(0, node.count).map((row, at) => ({ key: [...key, at + 1], row: { ...row, rank: at + 1 } }))
  })
}

/** What differs between two states of a table. */
function differences(before: Keyed[], after: Keyed[]) {
  const byKey = groupsOf([...before, ...after], ({ key }) => key)
  const pairs = byKey.map((both) => ({
    key: both[0].key,
    before: both.find((each) => before.includes(each))?.row ?? null,
    after: both.find((each) => after.includes(each))?.row ?? null,
  }))
  return pairs.filter((pair) => canonical(pair.before) !== canonical(pair.after))
}

/** With `isFinal`, its final rows. Otherwise its changes in event time: each record's if its rows are records, or each time's. */
export function runTable(node: Node, given: Event[][], isFinal: boolean): Event[] {
  // To a top, each of a stream's rows is a row of its own, whose key is its place in the order.
  const inputs = tabulatesStream(node)
    ? [
        inOrderOf(given[0]).map((event, at) => ({
          ...event,
          key: node.op === 'toTable' ? keyOf(node.keys, event) : [at],
        })),
      ]
    : given
  const stateAt = (keeps: (event: Event) => boolean) =>
    resultsOf(
      node,
      inputs.map((events) => currentRows(events.filter(keeps))),
    )
  const event = (row: unknown, key: unknown[], time: number, cause: unknown[]): Event => ({
    ...{ row: row && digest(row), key, root: node },
    order: [time, 1, node.name, ...cause],
  })
  if (isFinal && node.op !== 'changes') return stateAt(() => true).map(({ key, row }) => event(row, key, 0, [1, key]))
  if (node.op === 'toTable' || node.op === 'changes') {
    return groupsOf(inOrderOf(inputs[0]), ({ key }) => key).flatMap((versions) =>
      versions.flatMap((record, at) =>
        differences(currentRows(versions.slice(0, at)), currentRows(versions.slice(0, at + 1))).map(
          ({ key, ...change }) =>
            event(node.op === 'changes' ? change : change.after, key, timeOf(record), [0, record.order]),
        ),
      ),
    )
  }
  let before: Keyed[] = []
  return [...new Set(inOrderOf(inputs.flat()).map(timeOf))].flatMap((time) => {
    const after = stateAt((each) => timeOf(each) <= time)
    const changed = differences(before, after)
    before = after
    return changed.map(({ key, after }) => event(after, key, time, [1, key]))
  })
}
