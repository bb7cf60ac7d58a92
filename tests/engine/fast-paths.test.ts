/** Each fast or packed form against the plain thing that it stands for. */
import fc from 'fast-check'
import { agg, Decimal } from 'tidemark'
import { expect, it } from 'vitest'
import { Random } from '../../dev/random.js'
import { addToSum, emptySum, mergeSums, totalOf } from '../../services/engine/aggregates/exact-sum.js'
import { Partials } from '../../services/engine/aggregates/partials.js'
import { ByteReader } from '../../services/engine/bytes/reader.js'
import { ByteWriter } from '../../services/engine/bytes/writer.js'
import {
  holdsNull,
  keyOfValue,
  keyOfValues,
  taskOfKey,
  textOfKey,
  valuesOfKey,
} from '../../services/engine/keys/keys.js'
import { partitionOfBytes } from '../../services/engine/keys/murmur2.js'
import { sortableCount, sortableNumber, sortableText } from '../../services/engine/keys/sortable.js'
import { compareOrders, recordCause } from '../../services/engine/records/order.js'
import { EntryCursor, inEventOrder, REMOVAL, TRUNCATION } from '../../services/engine/runs/block.js'
import { EntryBuffer } from '../../services/engine/runs/entry-buffer.js'
import { SortedRuns } from '../../services/engine/runs/sorted-runs.js'
import { WorkSlice } from '../../services/engine/task/work-slice.js'
import { tombstoneMark } from '../../services/engine/time/tombstone.js'
import { copyValue, decodeValue, encodeValue, writeStates } from '../../services/engine/values/codec.js'
import { reversed, sortableRank } from '../../services/engine/values/ranks.js'
import { PLAIN_SHAPE, rowExtender, shapeOf } from '../../services/engine/values/row-shape.js'
import { createCache } from '../../services/store/cache.js'
import { CachedStore } from '../../services/store/cached-store.js'
import { MemoryDisk } from '../../services/store/disk.js'

fc.configureGlobal({ seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 300) })

const sign = (a: any, b: any) => (a < b ? -1 : a > b ? 1 : 0)
const text = fc.oneof(
  fc.string({ unit: fc.constantFrom('\0', '\x01', 'a', 'L', 'é', '\ud800', '\udc00') }),
  fc.string({ maxLength: 70, size: 'max' }),
)
const finite = fc.double({ noNaN: true, noDefaultInfinity: true })
const decimal = fc.tuple(fc.bigInt(), fc.nat(6)).map(([unscaled, scale]) => new Decimal(unscaled, scale))
const bytes = fc.uint8Array({ maxLength: 80 }).map((array) => Buffer.from(array))
const scalar = fc.oneof(text, fc.double(), fc.integer(), fc.bigInt(), fc.boolean(), fc.constant(null), bytes)
const name = fc.oneof(text, fc.constantFrom('__proto__', 'constructor', '0', '"]; throw 1 //'))
const rowOf = (value: fc.Arbitrary<unknown>) =>
  fc.array(fc.tuple(name, value), { maxLength: 4 }).map((fields) => Object.fromEntries(fields))
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 2 },
    fc.oneof(scalar, decimal, fc.date({ noInvalidDate: true }), fc.constant(undefined)),
    fc.array(tie('value'), { maxLength: 3 }),
    rowOf(tie('value')),
    fc.array(fc.tuple(text, tie('value')), { maxLength: 3 }).map((entries) => new Map(entries)),
    fc.array(text, { maxLength: 3 }).map((items) => new Set(items)),
  ),
}))

/** A double as a whole number of the least double. */
function unitsOf(value: number): bigint {
  const bits = new BigUint64Array(new Float64Array([Math.abs(value)]).buffer)[0]
  const [exponent, fraction] = [bits >> 52n, bits & (2n ** 52n - 1n)]
  return (exponent === 0n ? fraction : (fraction | (2n ** 52n)) << (exponent - 1n)) * (value < 0 ? -1n : 1n)
}

/** Exact in decimal, which Number then rounds once. */
const nearestDouble = (units: bigint) => Number(`${units * 5n ** 1074n}e-1074`)

/** Powers of two near one another make the ties and cancellations that uniform doubles never do. */
const awkward = fc.constantFrom(0, 900, 960).chain((base) =>
  fc.array(
    fc.oneof(
      fc
        .tuple(fc.constantFrom(1, -1, 3), fc.constantFrom(0, 1, 30, 52, 53, 54, 106, 200))
        .map(([m, below]) => m * 2 ** (base - below)),
      fc
        .tuple(fc.constantFrom(1, -1), fc.constantFrom(0.1, 9e279, 1e280, 2 ** 983, Number.MAX_VALUE))
        .map(([m, size]) => m * size),
    ),
    { minLength: 1 },
  ),
)

it('a sum of doubles is the exact sum rounded once, however it is split', () => {
  fc.assert(
    fc.property(fc.oneof(awkward, fc.array(finite, { minLength: 1 })), fc.nat(10), (values, cut) => {
      const [left, right] = [emptySum(), emptySum()]
      for (const [at, each] of values.entries()) addToSum(at < cut ? left : right, each)
      const exact = values.reduce((sum, each) => sum + unitsOf(each), 0n)
      expect(totalOf(mergeSums(left, copyValue(right)))).toBe(nearestDouble(exact))
    }),
    {
      examples: [
        [[2 ** 983, 2 ** 930, 2 ** -200], 0],
        [[2 ** 983, 2 ** 930, 2 ** 700], 1],
      ],
    },
  )
})

it('cells give what plain accumulators give, through merges and bytes', () => {
  const aggregations = ['count', 'sum', 'avg', 'min', 'max', 'first', 'last'].map((kind) => (agg as any)[kind]('v'))
  const whole = fc.oneof(fc.integer(), fc.bigInt(), decimal, fc.integer().map(String), fc.constantFrom(null, -0, ''))
  const values = fc.oneof(awkward, fc.array(fc.double()), fc.array(whole))
  fc.assert(
    fc.property(values, fc.integer(), (all, seed) => {
      const random = new Random(seed)
      const orders = all.map((_, seq) => ({
        time: random.int(-1, 1),
        lane: random.int(0, 1),
        seq,
        rest: random.pick(['', '', 'r']),
      }))
      const [parts, merged, out] = [new Partials(aggregations), new Partials(aggregations), new ByteWriter()]
      const slots = random.list(3, () => parts.allocate())
      for (const [at, v] of all.entries()) parts.add(random.pick(slots), { v }, orders[at])
      for (const slot of slots) parts.write(slot, out)
      const [reader, total, results] = [new ByteReader(out.bytes), merged.allocate(), []]
      for (const _ of slots) merged.absorb(total, reader)
      merged.results(total, results, 0)
      const plain = aggregations.map(({ accumulator: { init, add, result } }) =>
        result(all.reduce((state, v, at) => (v === null ? state : add(state, v, orders[at])), init())),
      )
      expect(results).toStrictEqual(plain)
    }),
  )
})

it('a varint of any size is seven bits a byte', () => {
  fc.assert(
    fc.property(fc.maxSafeNat(), fc.nat(53), (large, shift) => {
      const number = Math.floor(large / 2 ** shift)
      const expected: number[] = []
      for (let rest = BigInt(number); rest > 0n || expected.length === 0; rest >>= 7n)
        expected.push(Number(rest & 127n) + (rest > 127n ? 128 : 0))
      const out = new ByteWriter(1)
      out.varint(number)
      expect([...out.take()]).toEqual(expected)
    }),
  )
})

it('a value comes back from its bytes as it was', () => {
  fc.assert(fc.property(value, (given) => void expect(decodeValue(encodeValue(given))).toEqual(given)))
})

it('rows come back through their shapes, and are extended as by a spread', () => {
  fc.assert(
    fc.property(fc.array(rowOf(scalar), { maxLength: 4 }), name, (rows, field) => {
      const extend = rowExtender(field)
      let shape = PLAIN_SHAPE
      for (const row of [...rows, ...rows]) {
        const out = new ByteWriter(1)
        shape = shapeOf(row, shape)
        shape.write(out, row)
        expect(Object.entries(shape.read(new ByteReader(out.bytes)))).toEqual(Object.entries(row))
        expect(Object.entries(extend(row, 1))).toEqual(Object.entries({ ...row, [field]: 1 }))
      }
    }),
  )
})

it('a key gives back its values', () => {
  fc.assert(
    fc.property(fc.array(scalar, { maxLength: 3 }), (values) => {
      expect(valuesOfKey(keyOfValues(values))).toEqual(values.map((each) => (Object.is(each, -0) ? 0 : each)))
      expect(holdsNull(keyOfValues(values))).toBe(values.includes(null))
    }),
  )
  expect(keyOfValue(Decimal.from('10.50'))).toBe(keyOfValue(Decimal.from('10.5')))
  expect(valuesOfKey(keyOfValue(Decimal.from('100.00')))).toEqual([Decimal.from('100')])
})

it('keys sort as their values do', () => {
  const pair = fc.tuple(text, fc.double({ noNaN: true }))
  fc.assert(
    fc.property(pair, pair, fc.boolean(), (a, b, sameText) => {
      const other = [sameText ? a[0] : b[0], b[1]]
      expect(sign(keyOfValues(a), keyOfValues(other))).toBe(sign(a[0], other[0]) || sign(a[1], other[1]))
    }),
  )
})

it('causes sort as the records that they stand for, and are their parts one after another', () => {
  const number = fc.oneof(fc.nat(2), fc.constantFrom(127, 128, 16384), fc.maxSafeNat())
  const order = fc.record({
    time: fc.constantFrom(-1.5, 0, 1e12),
    lane: number,
    seq: number,
    rest: fc.constantFrom('', '\x01', '\x02\x01'),
  })
  fc.assert(
    fc.property(order, order, (a, b) => sign(recordCause(a), recordCause(b)) === Math.sign(compareOrders(a, b))),
  )
  const spelt = ({ time, lane, seq, rest }: any) =>
    `r${sortableNumber(time)}${sortableCount(lane)}${sortableCount(seq)}${rest}\0`
  fc.assert(fc.property(order, (each) => recordCause(each) === spelt(each)))
})

it('sorted runs are a priority queue, through compaction, flushes and restores', () => {
  for (let seed = 0; seed < 10; seed++) {
    const random = new Random(seed)
    const disk = new MemoryDisk()
    const open = () => {
      const store = new CachedStore(createCache(random.pick([1, 1e6])), disk)
      return { store, runs: new SortedRuns(store, 'stage', 'part', { compare: inEventOrder, fanIn: 3 }) }
    }
    let { store, runs } = open()
    let [plain, saved, seq]: [any[], any[], number] = [[], [], 0]
    const popOne = () => {
      const entry = runs.peek()
      if (entry?.row()?.seq !== plain.shift()?.seq) expect.fail(`seed ${seed}: the wrong entry came out`)
      if (entry) runs.pop()
    }
    const buffer = new EntryBuffer(inEventOrder)
    for (let move = 0; move < 60; move++) {
      const inOrder = random.chance(0.5)
      const rows = random.list(random.pick([0, 1, 5, 90]), () => ({
        seq: seq++,
        time: inOrder ? seq : random.int(0, seq),
      }))
      for (const row of rows)
        buffer.addRow(
          { ...row, lane: 0, rest: '' },
          'key',
          0,
          random.chance(0.3) ? { ...row, padding: 'x'.repeat(5000) } : row,
        )
      const blocks = buffer.seal()
      for (const block of blocks) runs.add(block)
      const bounds = blocks.flatMap((block) => EntryCursor.bounds(block))
      expect(bounds).toEqual(bounds.toSorted(inEventOrder))
      plain = [...plain, ...rows].sort((a, b) => a.time - b.time || a.seq - b.seq)
      let units = random.int(1, 200)
      runs.compact(new WorkSlice(() => --units <= 0, 1), false)
      for (let count = random.int(0, 30); count > 0; count--) popOne()
      if (random.chance(0.4)) {
        runs.save()
        const changes = store.flush()
        disk.write(changes)
        store.written(changes)
        saved = [...plain]
      } else if (random.chance(0.2)) [{ store, runs }, plain] = [open(), [...saved]]
    }
    while (plain.length > 0) popOne()
    runs.save()
    disk.write(store.flush())
    expect([runs.peek(), [...disk.entries.keys()]]).toEqual([undefined, ['stage\0part-runs\0']])
  }
})

it('keys of numbers and short texts, and their tasks, are what the plain spelling gives', () => {
  const usual = fc.oneof(fc.nat(), fc.maxSafeInteger(), fc.double(), fc.string(), scalar)
  fc.assert(
    fc.property(fc.array(usual, { maxLength: 5 }), fc.integer({ min: 2, max: 1024 }), (values, tasks) => {
      const plain = values.map((each) => (typeof each === 'number' ? `\0n${sortableNumber(each)}` : keyOfValue(each)))
      for (const each of plain) expect(sortableText(each)).toBe(`${each.replaceAll('\0', '\0\x01')}\0\0`)
      const key = keyOfValues(values)
      expect(key).toBe(values.length === 1 ? plain[0] : `\0c${plain.map(sortableText).join('')}`)
      const expected = values.map((each) => (each === 0 ? 0 : each))
      expect(valuesOfKey(key)).toEqual(expected)
      // The last key's values are remembered, so only after another one is it parsed.
      keyOfValues(['another', 'key'])
      expect([valuesOfKey(key), valuesOfKey(key)]).toEqual([expected, expected])
      const bytes = Buffer.from(textOfKey(key))
      expect(taskOfKey(key, tasks)).toBe(partitionOfBytes(bytes, 0, bytes.length, tasks))
    }),
    { numRuns: 2000 },
  )
})

it("a number's rank is its digits between two marks, either way round", () => {
  fc.assert(
    fc.property(fc.oneof(fc.integer(), fc.double()), (value) => {
      const plain = `b${sortableNumber(value)}1`
      expect([sortableRank(value, 1), sortableRank(value, -1)]).toEqual([plain, reversed(plain)])
    }),
    { numRuns: 1000 },
  )
})

it('a sorted list of ids comes back whatever else it holds, and takes a byte for each near one', () => {
  const packed = (...states: unknown[]) => {
    const out = new ByteWriter()
    writeStates(out, states)
    return out.take()
  }
  const ids = fc.uniqueArray(fc.oneof(fc.nat(300), fc.nat(), fc.maxSafeNat()), { maxLength: 60, size: 'max' })
  const other = fc.option(fc.tuple(fc.nat(60), fc.constantFrom(0, -0, -1, 300.5, 2 ** 53, Number.NaN, null, '7', 7n)))
  fc.assert(
    fc.property(ids, other, (given, stray) => {
      const items: unknown[] = given.toSorted((a, b) => a - b)
      if (stray) items.splice(stray[0], 0, stray[1])
      expect(decodeValue(packed(items, 'after'))).toEqual([items, 'after'])
    }),
    { numRuns: 1000 },
  )
  expect(packed(Array.from({ length: 100 }, (_, at) => 2 ** 40 + 3 * at))).toHaveLength(4 + 6 + 99)
})

it("a row has the bytes that release 0.1.0 gave it, so a call's idempotency key outlasts an upgrade", () => {
  const row = { ids: [1, 2, 300], n: [0, -0, 2 ** 28, 2 ** 31, 0.5], in: { s: 'é', none: null, long: 7n, yes: true } }
  // A layout that recurs is given code of its own.
  for (let count = 0; count < 20; count++)
    expect(encodeValue(row).toString('hex')).toBe(
      '0b0306696473026e04696e0a030401040204ac020a05040005000000000000008004808080800105000000000000e04105000000000000e03f0b040273086e6f6e65086c6f6e67067965730604c3a90007070000000000000003',
    )
})

it("a number's task is its own, whichever numbers and counts of tasks came before", () => {
  const number = fc
    .tuple(fc.constantFrom(0, -0, 7, 7.5, -4089), fc.nat(2))
    .map(([low, high]) => low + high * 4096 || low)
  fc.assert(
    fc.property(fc.array(fc.tuple(number, fc.option(number), fc.constantFrom(3, 64))), (asked) => {
      for (const [value, between, tasks] of asked) {
        const key = keyOfValue(value)
        if (between !== null) keyOfValue(between)
        const bytes = Buffer.from(String(value))
        expect(taskOfKey(key, tasks)).toBe(partitionOfBytes(bytes, 0, bytes.length, tasks))
      }
    }),
  )
})

it('entries that are sorted by key first come as a comparing sort gives them', () => {
  const byLane = (a: any, b: any) => a.lane - b.lane
  const compare = (a: any, b: any) => sign(a.key, b.key) || byLane(a, b)
  const key = fc.oneof(
    text,
    fc.constantFrom('aa', 'ab', 'a', 'a\x7f\x7f\x7f'),
    text.map((end) => 'k'.repeat(94) + end),
  )
  const entry = fc.record({ key, lane: fc.nat(2), seq: fc.nat(), rest: fc.oneof(fc.constant(''), text) })
  fc.assert(
    fc.property(fc.array(entry, { maxLength: 200, size: 'max' }), fc.boolean(), (entries: any[], comesInOrder) => {
      const expected = (comesInOrder ? entries.toSorted(byLane) : entries).map((each, at) => ({ ...each, row: { at } }))
      for (const withinKey of [byLane, undefined]) {
        const buffer = new EntryBuffer(Object.assign(compare, { withinKey }))
        for (const each of expected) buffer.addRow({ ...each, time: 0 }, each.key, 0, each.row)
        const found = []
        for (const block of buffer.seal())
          for (const at = EntryCursor.over(block); at.next(); )
            found.push({ key: at.key, lane: at.lane, seq: at.seq, rest: at.rest, row: at.row() })
        expect(found).toEqual(expected.toSorted(compare))
      }
    }),
  )
})

it("a buffer in which the last row wins keeps each key's last row, and every tombstone and truncation", () => {
  const byLane = (a: any, b: any) => a.lane - b.lane
  const compare = (a: any, b: any) => sign(a.key, b.key) || byLane(a, b)
  const entry = fc.record({
    key: fc.constantFrom('', 'a', 'b', 'é'),
    lane: fc.nat(5),
    kind: fc.constantFrom('row', 'row', 'row', 'removal', 'tombstone', 'truncation'),
  })
  const flagsOf: any = { row: 0, removal: REMOVAL, tombstone: REMOVAL, truncation: TRUNCATION }
  const isPlain = ({ kind }: any) => kind === 'row' || kind === 'removal'
  const thatCount = (sorted: any[]) =>
    sorted.filter((each) => !isPlain(each) || each === sorted.findLast((it) => it.key === each.key && isPlain(it)))
  let leftOut = 0
  fc.assert(
    fc.property(fc.array(entry, { maxLength: 60, size: 'max' }), fc.boolean(), (entries: any[], comesInOrder) => {
      const given = (comesInOrder ? entries.toSorted(byLane) : entries).map((each, seq) => ({ ...each, seq }))
      const buffer = new EntryBuffer(Object.assign(compare, { withinKey: byLane, lastWins: true }))
      for (const { key, lane, seq, kind } of given) {
        buffer.open({ time: 0, lane, seq, rest: kind === 'tombstone' ? tombstoneMark(0) : '' }, key, flagsOf[kind])
        buffer.close()
      }
      const found = []
      for (const block of buffer.seal()) for (const at = EntryCursor.over(block); at.next(); ) found.push(given[at.seq])
      expect(thatCount(found)).toEqual(thatCount(given.toSorted(compare)))
      leftOut += given.length - found.length
    }),
  )
  expect(leftOut).toBeGreaterThan(0)
})
