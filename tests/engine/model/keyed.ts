/** Each keyed step as a plain function of the whole of its sorted input. */
import { columnOf, compare, type Event, groupsOf, keyOf, timeOf, windowsAt } from './events.js'
import { type Context, chain, digest, keyedLogic, type Node, overGroups, type Window } from './spec.js'

export interface Setting {
  /** The greatest event time of bounded input. Infinite in a live run. */
  greatest: number
  /** Whether a table's rows go to a sink, which sees its last version, or to a step, which sees each. */
  forSink: boolean
}

type Of<Op> = Extract<Node, { op: Op }>
type Emit = (row: object, key: unknown[], time: number, cause: unknown[], late?: boolean) => void

const byRecord = (event: Event) => [0, event.order]
const byKey = (key: unknown[]) => [1, key]
const fieldsOf = (names: string[], key: unknown[]) => Object.fromEntries(names.map((name, at) => [name, key[at]]))

export function runKeyed(node: Node, inputs: Event[][], setting: Setting): Event[] {
  const results: Event[] = []
  const emit: Emit = (row, key, time, cause, late) => {
    results.push({ row: digest(row), key, order: [time, 1, node.name, ...cause], late, root: node })
  }
  if (node.op === 'join') join(node, inputs, setting, emit)
  else if (node.op === 'groups') groups(node, inputs, setting, emit)
  else if ('keys' in node) {
    for (const events of groupsOf(inputs[0], (event) => keyOf(node.keys, event))) {
      const key = keyOf(node.keys, events[0])
      if (node.op === 'dedupe') dedupe(node, key, events, emit)
      else if (node.op === 'process') process(node, key, events, setting, emit)
      else aggregate(node, key, events, setting, emit)
    }
  }
  return results
}

function dedupe({ within = Infinity }: Of<'dedupe'>, key: unknown[], events: Event[], emit: Emit) {
  let passed: number | undefined
  for (const event of events) {
    if (passed !== undefined && timeOf(event) <= passed + within) continue
    passed = timeOf(event)
    emit(event.row, key, passed, byRecord(event))
  }
}

/** Each fixed window that has a record, with the time of its results and the fields that it adds. */
function fixedWindows(window: Window | undefined, events: Event[], { greatest }: Setting) {
  const placed = events.flatMap((event) => windowsAt(window, timeOf(event)).map((bounds) => ({ bounds, event })))
  return groupsOf(placed, ({ bounds }) => bounds).map((members) => {
    const [windowStart, windowEnd] = members[0].bounds
    const held = members.map(({ event }) => event)
    return window
      ? { held, time: windowEnd - 1, bounds: { windowStart, windowEnd } }
      : { held, time: greatest, bounds: {} }
  })
}

function aggregate(node: Of<'aggregate' | 'reduce'>, key: unknown[], events: Event[], setting: Setting, emit: Emit) {
  const give = (held: Event[], bounds: object, time: number, cause: unknown[]) => {
    const rows = held.map(({ row }) => row)
    const columns =
      node.op === 'aggregate'
        ? Object.fromEntries(node.columns.map((column, at) => [`c${at}`, columnOf(column, rows)]))
        : [...(node.initial ? [{ s: 'start' }] : []), ...rows].reduce((state, row) => chain(state, row))
    emit({ ...columns, ...fieldsOf(node.keys, key), ...bounds }, key, time, cause)
  }
  const { window } = node
  if (window === undefined && !setting.forSink) {
    for (const [at, event] of events.entries()) give(events.slice(0, at + 1), {}, timeOf(event), byRecord(event))
  } else if (window?.kind === 'session') {
    let first = 0
    for (const [at, event] of events.entries()) {
      const windowEnd = timeOf(event) + window.gap
      if (at + 1 < events.length && timeOf(events[at + 1]) <= windowEnd) continue
      give(events.slice(first, at + 1), { windowStart: timeOf(events[first]), windowEnd }, windowEnd, byKey(key))
      first = at + 1
    }
  } else if (window?.kind === 'sliding') {
    for (const time of new Set(events.map(timeOf))) {
      const held = events.filter((event) => timeOf(event) > time - window.size && timeOf(event) <= time)
      const windowEnd = Math.floor(time) + 1
      give(held, { windowStart: windowEnd - window.size, windowEnd }, time, byKey(key))
    }
  } else if (window?.kind === 'count') {
    for (let first = 0; first < events.length; first += window.every) {
      const held = events.slice(first, first + window.size)
      const last = held.at(-1)!
      const bounds = { windowStart: Math.floor(timeOf(held[0])), windowEnd: Math.floor(timeOf(last)) + 1 }
      if (held.length === window.size) give(held, bounds, timeOf(last), byRecord(last))
      else if (setting.greatest < Infinity) give(held, bounds, setting.greatest, [...byKey(key), first])
    }
  } else
    for (const { held, time, bounds } of fixedWindows(window, events, setting)) give(held, bounds, time, byKey(key))
}

/** For each key and window, the records of each input. */
function gather(keys: string[][], inputs: Event[][], window: Window | undefined, setting: Setting) {
  const all = inputs.flatMap((events, side) =>
    events.map((event) => ({ ...event, side, key: keyOf(keys[side], event) })),
  )
  return groupsOf(all, ({ key }) => key).flatMap((events) =>
    fixedWindows(window, events, setting).map(({ held, ...rest }) => ({
      ...rest,
      key: events[0].key,
      sides: inputs.map((_, side) => held.filter((event: any) => event.side === side).map(({ row }) => row)),
    })),
  )
}

function groups(node: Of<'groups'>, inputs: Event[][], setting: Setting, emit: Emit) {
  const bySortFields = (a: any, b: any) =>
    node.sortBy.reduce((found, by) => found || (by[0] === '-' ? compare(b[by[1]], a[by[1]]) : compare(a[by], b[by])), 0)
  for (const { key, sides, time, bounds } of gather([node.keys, node.keys], inputs, node.window, setting)) {
    const sorted = sides.map((rows) => rows.toSorted(bySortFields))
    const results = overGroups(sorted, { ...fieldsOf(node.keys, key), ...bounds })
    for (const [index, row] of results.entries()) emit(row, key, time, [...byKey(key), index])
  }
}

/** A tombstone deletes the rows before it in its partition, from the time of the latest of them if that is after its own. */
function latestVersion(versions: Event[], all: Event[]): Event | undefined {
  const precedes = (a: Event, b: Event) => a.order[3] === b.order[3] && a.order[4] < b.order[4]
  const dueOf = (tombstone: Event) =>
    Math.max(timeOf(tombstone), ...all.filter((row) => !row.tombstone && precedes(row, tombstone)).map(timeOf))
  let latest: Event | undefined
  for (const [at, version] of versions.entries()) {
    if (version.tombstone && (dueOf(version) > timeOf(version) || (latest?.row && precedes(version, latest)))) continue
    const isDeleted = versions
      .slice(0, at)
      .some(
        (earlier) =>
          earlier.tombstone &&
          precedes(version, earlier) &&
          timeOf(earlier) < timeOf(version) &&
          dueOf(earlier) === timeOf(version),
      )
    latest = isDeleted ? { ...version, row: null } : version
  }
  return latest
}

function join(node: Of<'join'>, [lefts, rights]: Event[][], setting: Setting, emit: Emit) {
  const { keys, rightKeys, kind, reach } = node
  const givesPairs = kind !== 'antiJoin'
  const givesLeft = kind !== 'join' && kind !== 'rightJoin'
  const givesRight = kind === 'rightJoin' || kind === 'outerJoin'
  const same = (a: unknown[], b: unknown[]) => !a.includes(null) && compare(a, b) === 0

  if (reach.kind === 'window') {
    for (const { key, sides, time, bounds } of gather([keys, rightKeys], [lefts, rights], reach.window, setting)) {
      const pairs = same(key, key) ? sides[0].flatMap((left) => sides[1].map((other) => ({ ...left, other }))) : []
      const alone = [
        ...(givesLeft ? sides[0] : []),
        ...(givesRight ? sides[1].map((other) => ({ ...fieldsOf(keys, key), other })) : []),
      ]
      const rows = pairs.length === 0 ? alone : givesPairs ? pairs : []
      for (const [index, row] of rows.entries()) emit({ ...row, ...bounds }, key, time, [...byKey(key), index])
    }
    return
  }

  const matched = new Set<Event>()
  for (const left of lefts) {
    const key = keyOf(keys, left)
    const time = timeOf(left)
    if (reach.kind === 'interval') {
      const inReach = (right: Event) => timeOf(right) >= time + reach.lower && timeOf(right) <= time + reach.upper
      const matches = rights.filter((right) => inReach(right) && same(key, keyOf(rightKeys, right)))
      if (matches.length === 0 && givesLeft) emit(left.row, key, time, [...byRecord(left), 0])
      for (const right of givesPairs ? matches : []) {
        matched.add(right)
        emit({ ...left.row, other: right.row }, key, Math.max(time, timeOf(right)), [...byRecord(left), 2, right.order])
      }
      continue
    }
    const known = (right: Event) =>
      reach.kind === 'reference' || timeOf(right) < time || (timeOf(right) === time && reach.ties === 'include')
    const versions = rights.filter((right) => same(key, right.key!))
    const latest = latestVersion(versions.filter(known), versions)
    const other =
      latest && (reach.kind === 'reference' || time - timeOf(latest) <= (reach.maxAge ?? Infinity)) ? latest.row : null
    if (other ? givesPairs : givesLeft) emit({ ...left.row, other }, key, time, byRecord(left), left.late)
  }
  for (const right of givesRight ? rights.filter((right) => !matched.has(right)) : []) {
    const key = keyOf(rightKeys, right)
    emit({ ...fieldsOf(keys, key), other: right.row }, key, timeOf(right), [...byRecord(right), 1])
  }
}

function process(node: Of<'process'>, key: unknown[], events: Event[], { greatest }: Setting, emit: Emit) {
  const logic = keyedLogic(node.unit, node.repeats)
  const ttl = node.ttl ?? Infinity
  const timers = new Map<string, number>()
  let state: Context['state']
  let expires = Infinity
  let emitted = 0
  const run = (time: number, cause: unknown[], latestTimer: number, act: (context: Context) => void) => {
    if (time > expires) [state, expires] = [undefined, Infinity]
    const context: Context = {
      key: fieldsOf(node.keys, key),
      time,
      state,
      emit: (row) => emit(row, key, time, [...cause, emitted++]),
      setTimer: (id, at) => (Math.max(at, time) > latestTimer ? timers.delete(id) : timers.set(id, Math.max(at, time))),
      clearTimer: (id) => timers.delete(id),
    }
    act(context)
    state = context.state
    if (state !== undefined && expires === Infinity) expires = time + ttl
  }
  const runTimersBefore = (limit: number) => {
    for (;;) {
      const [next] = [...timers].map(([id, time]) => [time, id] as const).sort(compare)
      if (next === undefined || next[0] >= limit) return
      timers.delete(next[1])
      run(next[0], byKey(key), greatest, (context) => logic.onTimer(next[1], context))
    }
  }
  for (const event of events) {
    runTimersBefore(timeOf(event))
    run(timeOf(event), byRecord(event), Infinity, (context) => logic.onRecord(event.row, context))
    if (expires < Infinity) expires = timeOf(event) + ttl
  }
  runTimersBefore(Infinity)
}
