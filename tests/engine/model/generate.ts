/** Random topologies that the builder accepts, and input for them with many ties, gaps and stragglers. */
import type { Random } from '../../../dev/random.js'
import { rootsOf } from './model.js'
import { type Input, itemOf, type Message, type Node, type Operation, type Spec, type Window } from './spec.js'
import { tableKeyOf, tabulatesStream } from './tables.js'

const HOUR = 3_600_000
const COLUMNS =
  'count,count v,sum v,avg v,min v,max v,first v,last v,first s,last s,top v,bottom v,countDistinct v,collect s,collect,inAnyOrder'.split(
    ',',
  )
const TABLE_COLUMNS = COLUMNS.filter((kind) => !/first|last/.test(kind))
const KEYS = [['k'], ['k'], ['k'], ['j'], ['k', 'j'], []]

/** The step of time, and where it starts: across 1970, at a window index past 2^31, or before a change of the clocks. */
export interface Scale {
  unit: number
  origin: number
}

export function randomScale(random: Random): Scale {
  return random.pick([
    { unit: 1, origin: -20 },
    { unit: 1, origin: 1_700_000_000_000 },
    { unit: 1000, origin: 0 },
    { unit: HOUR, origin: Date.UTC(2024, 2, 9) },
    { unit: HOUR, origin: Date.UTC(2024, 10, 2) },
  ])
}

/** With `onlyTables` it has no step that waits for time. */
export function randomSpec(random: Random, { unit }: Scale, bounded: boolean, onlyTables = false): Spec {
  const nodes: Node[] = []
  const sinks: Node[] = []
  /** Early results and reference data cannot go to just any step. */
  const open: Node[] = []
  const span = (least: number, greatest: number) => random.int(least, greatest) * unit
  const maybe = <T>(make: () => T) => (random.chance(0.5) ? make() : undefined)
  const add = (operation: Operation, inputs: Node[], usable = true) => {
    const prefix = 'keys' in operation && random.chance(0.1) ? 'part/' : ''
    const node = { ...operation, inputs, name: `${prefix}${random.pick(['a', 'z'])}${nodes.length}` } as Node
    nodes.push(node)
    if (usable) open.push(node)
    return node
  }
  const source = (timed: boolean, tableKey?: string[]) =>
    add({ op: 'source', timed, grace: random.pick([0, 0, 2, 6, 12]) * unit, tableKey }, [], timed)
  const recent = () => (random.chance(0.6) ? open.at(-1)! : random.pick(open))
  const salt = () => random.int(0, 99)

  function fixedWindow(): Window {
    if (unit === HOUR && random.chance(0.4))
      return { kind: 'day', zone: random.pick(['America/New_York', 'Asia/Tokyo']) }
    const hop = span(1, 8)
    return { kind: 'hopping', hop, size: hop + (maybe(() => span(1, 9)) ?? 0) }
  }

  function anyWindow(): Window | undefined {
    const size = random.int(1, 4)
    return random.pick([
      fixedWindow(),
      fixedWindow(),
      { kind: 'session', gap: span(1, 5) },
      { kind: 'sliding', size: span(1, 12) },
      { kind: 'count', size, every: random.int(1, size) },
      undefined,
    ])
  }

  const wholeOrFixed = () => (bounded && random.chance(0.3) ? undefined : fixedWindow())
  const columns = (kinds = COLUMNS) =>
    random.list(random.int(1, 4), (at) => {
      const kind = random.pick(kinds)
      return {
        kind,
        where: random.chance(0.2) ? salt() : undefined,
        withTies: /^(top|bottom)/.test(kind) && at % 2 === 1,
      }
    })

  const hasPlainKey = (node: Node) => /^(k|j|k,j)$/.test(String(tableKeyOf(node)))
  const isReference = (node: Node): boolean =>
    node.op === 'source'
      ? !node.timed && node.tableKey !== undefined
      : !tabulatesStream(node) && !!tableKeyOf(node) && node.inputs.every(isReference)
  const addOnTables = (operation: Operation, inputs: Node[]) =>
    add(
      operation,
      inputs,
      inputs.every((input) => open.includes(input)),
    )

  function anyTable(): Node {
    const tables = nodes.filter(tableKeyOf)
    const keys = random.pick([['k'], ['k', 'j'], ['k', 'j'], ['v']])
    let table = random.chance(0.6) ? tables.at(-1) : random.pick(tables)
    if (table === undefined || random.chance(0.3)) {
      const stream = () => (onlyTables ? source(true) : recent())
      table = random.pick([
        () => source(random.chance(0.5), keys),
        () => source(random.chance(0.5), keys),
        () => add({ op: 'toTable', keys }, [stream()]),
        () => add({ op: 'aggregate', keys, columns: columns() }, [stream()]),
      ])()
    }
    return random.chance(0.3) ? addOnTables({ op: random.pick(['filter', 'map']), salt: salt() }, [table]) : table
  }

  function joinTables(_: Node, keys: string[]) {
    const [left, right] = [anyTable(), anyTable()]
    const kind = random.pick(['join', 'leftJoin', 'rightJoin', 'outerJoin', 'antiJoin'])
    const on = hasPlainKey(right) && random.chance(0.6) ? tableKeyOf(right)! : keys.length === 0 ? ['k'] : keys
    addOnTables({ op: 'tableJoin', kind, keys: on, rightKeys: on }, [left, right])
  }

  const tableMoves: ((input: Node, keys: string[]) => unknown)[] = [
    joinTables,
    joinTables,
    (_, keys) => addOnTables({ op: 'regroup', keys, columns: columns(TABLE_COLUMNS) }, [anyTable()]),
    (_, keys) => addOnTables({ op: 'regroup', keys, columns: columns(TABLE_COLUMNS) }, [anyTable()]),
    (_, keys) => {
      const top: Operation = { op: 'top', keys, count: random.int(1, 3), by: random.pick([['v'], ['-v'], ['-k', 'j']]) }
      return top.count === 2
        ? add({ ...top, ofStream: true }, [onlyTables ? source(true) : recent()])
        : addOnTables(top, [anyTable()])
    },
  ]

  function tableJoin(left: Node) {
    const kind = random.pick(['join', 'leftJoin', 'leftJoin', 'antiJoin'])
    const reference = random.chance(0.35)
    const tables = nodes.filter((node) => hasPlainKey(node) && (reference ? isReference(node) : open.includes(node)))
    let table =
      tables.length > 0 && random.chance(0.7) ? random.pick(tables) : source(!reference, random.pick(KEYS.slice(0, -1)))
    if (random.chance(0.3)) table = add({ op: random.pick(['filter', 'map']), salt: salt() }, [table], !reference)
    const keys = tableKeyOf(table)!
    const asOf = { kind: 'asOf', maxAge: maybe(() => span(0, 6)), ties: random.pick(['include', 'exclude']) } as const
    add({ op: 'join', kind, keys, rightKeys: keys, reach: reference ? { kind: 'reference' } : asOf }, [left, table])
  }

  function streamJoin(left: Node, keys: string[]) {
    const right = random.pick(open)
    const lower = span(-5, 3)
    const window = tableKeyOf(right) ? fixedWindow() : wholeOrFixed()
    const reach = random.chance(0.65)
      ? ({ kind: 'interval', lower, upper: lower + span(0, 6) } as const)
      : ({ kind: 'window', window } as const)
    const kind = random.pick(['join', 'leftJoin', 'rightJoin', 'outerJoin', 'antiJoin'])
    const on = keys.length === 0 ? ['k'] : keys
    add({ op: 'join', kind, keys: on, rightKeys: on[0] === 'j' && random.chance(0.3) ? ['v'] : on, reach }, [
      left,
      right,
    ])
  }

  const beforeAnyState = (node: Node): boolean =>
    !('keys' in node) && node.op !== 'call' && node.inputs.every(beforeAnyState)
  const followsTable = (node: Node) => rootsOf(node).some(tableKeyOf)

  const moves: ((input: Node, keys: string[]) => unknown)[] = [
    (input) =>
      add({ op: random.pick(['map', 'filter', 'flatMap', 'flatMap', 'convert', 'reshape']), salt: salt() }, [input]),
    (input) =>
      beforeAnyState(input)
        ? add({ op: 'assert', salt: salt() }, [input])
        : add({ op: 'flatMap', salt: salt() }, [input]),
    (input) => followsTable(input) || add({ op: 'call', salt: salt() }, [input]),
    (input) => add({ op: 'merge' }, [input, ...random.list(random.int(1, 2), () => random.pick(open))]),
    (input) => {
      const shared = salt()
      const ways = (['first', 'second', 'rest'] as const).map((take) =>
        add({ op: 'branch', salt: shared, take }, [input]),
      )
      add({ op: 'merge' }, [add({ op: 'flatMap', salt: salt() }, [ways[0]]), ways[1], random.pick([ways[2], input])])
    },
    (input, keys) => add({ op: 'aggregate', keys, window: anyWindow(), columns: columns() }, [input]),
    (input, keys) => add({ op: 'aggregate', keys, window: maybe(fixedWindow), columns: columns() }, [input]),
    (input, keys) =>
      add({ op: 'aggregate', keys, window: anyWindow(), columns: [...columns(), { kind: 'inOrder' }] }, [input]),
    (input, keys) =>
      add({ op: 'aggregate', keys, window: fixedWindow(), early: true, columns: columns() }, [input], false),
    (input, keys) => add({ op: 'reduce', keys, window: anyWindow(), initial: random.chance(0.5) }, [input]),
    (input, keys) => {
      const sortBy = random.pick([[], ['v'], ['-j', 'v']]) as string[]
      add(
        { op: 'groups', keys, window: wholeOrFixed(), sortBy },
        random.chance(0.5) ? [input] : [input, random.pick(open)],
      )
    },
    (input, keys) => add({ op: 'dedupe', keys, within: maybe(() => span(1, 6)) }, [input]),
    (input, keys) =>
      add({ op: 'process', keys, ttl: maybe(() => span(1, 8)), unit, repeats: bounded && random.chance(0.5) }, [input]),
    streamJoin,
    streamJoin,
    (input, keys) => {
      streamJoin(input, keys)
      add({ op: 'aggregate', keys: [], window: anyWindow(), columns: [{ kind: 'collect s' }] }, [open.at(-1)!])
    },
    tableJoin,
    tableJoin,
    () => {
      const table = anyTable()
      if (open.includes(table)) add({ op: 'changes', keys: [] }, [table], false)
    },
  ]

  const tableShare = onlyTables ? 1 : random.pick([0, 0, 0.3, 0.6])
  for (let count = onlyTables ? 0 : random.int(1, 2); count > 0; count--) source(true)
  for (let count = random.int(1, 6); count > 0; count--)
    random.pick(random.chance(tableShare) ? tableMoves : moves)(recent(), random.pick(KEYS) as string[])
  for (const node of [...nodes]) {
    if (nodes.some(({ inputs }) => inputs.includes(node)) && !random.chance(0.2)) continue
    // A table's changes that are mixed with other rows have no final form to compare, so they go through one more step.
    const mixed = followsTable(node) && !tableKeyOf(node)
    sinks.push(
      mixed
        ? add({ op: 'aggregate', keys: ['k'], window: fixedWindow(), columns: [{ kind: 'collect s' }] }, [node])
        : node,
    )
  }
  return { bounded, nodes, sinks }
}

/** `size` is the most messages in a partition. Large input is dense, so that one key's lists grow long. Files have no timestamps or null values. */
export function randomInput(random: Random, spec: Spec, { unit, origin }: Scale, size: number, files: boolean): Input {
  const pace = size > 50 ? 0.1 : 1.5
  const fractions = unit === 1 && random.chance(0.3)
  const partition = ({ tableKey }: { tableKey?: string[] }) => {
    let now = random.int(0, 8)
    return random.list(random.int(0, size), (): Message => {
      now += random.next() * 2 * pace + (random.chance(0.02) ? 15 : 0)
      const behind = random.chance(0.25) ? random.int(0, 9) : 0
      const ts = origin + (Math.floor(now) - behind) * unit + (fractions ? random.pick([0, 0.25, 0.5]) : 0)
      const timestamp = files ? 0 : origin + Math.floor(now) * unit
      const item = itemOf(random.int(0, 2 ** 31), random.pick(['a', 'a', 'a', 'a', 'b', 'b', 'c', null]))
      if (!files && random.chance(0.08))
        return tableKey
          ? { remove: tableKey.map((field) => (item as any)[field]), timestamp }
          : { row: null, timestamp }
      const odd = random.next()
      return { row: { ...item, ts: odd < 0.02 ? null : odd < 0.04 ? ts + 50 * unit : ts }, timestamp }
    })
  }
  const sources = spec.nodes.filter((node) => node.op === 'source')
  return new Map(sources.map((source) => [source.name, random.list(random.int(1, 3), () => partition(source))]))
}
