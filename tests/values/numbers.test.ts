import { agg, Decimal } from 'tidemark'
import { expect, test } from 'vitest'
import { addToSum, emptySum, mergeSums, totalOf } from '../../services/engine/aggregates/exact-sum.js'
import { numberOfText } from '../../services/engine/values/numeric.js'
import { inferSchema } from '../../services/formats/schemas/infer-file.js'
import { copying, decimal, fileWith, replayed, resultOf, rowsLike } from './support.js'

test.each<[unknown[], string, string?]>([
  [['double', 'long'], '9007199254740993'],
  [['double', 'long'], '0.1'],
  [['double', decimal(20, 4)], '1234567890123456.7891'],
  [['float', decimal(20, 2)], '1234567890123.45'],
  [['float', 'int'], '16777217'],
  [['float', 'double'], '0.123456789'],
  [['float', 'double'], '0.12345678901234567891', '0.12345678901234568'],
  [['int', 'double'], '9007199254740993', '9007199254740992'],
])('the union %j reads %s in the branch that holds it best', async (branches, digits, read = digits) => {
  const like = rowsLike({ v: ['null', ...branches] })
  for (const input of [
    { 'in.csv': `v\n${digits}\n` },
    { 'in.jsonl': `{"v":${digits}}` },
    { 'in.json': `{"v":"${digits}"}` },
  ])
    expect((await replayed(copying(like, like), input)).text).toBe(`{"v":${read}}\n`)
})

test.each([
  [
    ['2024-01-01 00:00:00.123456', '9999-12-31'],
    ['2024-01-01T00:00:00.123456Z', '9999-12-31T00:00:00.000000Z'],
  ],
  [
    ['2024-01-01 00:00:00.123456789', '9999-12-31'],
    ['2024-01-01 00:00:00.123456789', '9999-12-31'],
  ],
  [
    ['1', 'nan', '-inf'],
    [1, 'NaN', '-Infinity'],
  ],
  [
    ['Nan', 'Inf'],
    ['Nan', 'Inf'],
  ],
  [
    ['9007199254740993', 'nan', '1'],
    ['9007199254740993', 'nan', '1'],
  ],
])('a schema that is drafted from %j reads them', async (cells, values) => {
  const content = `v\n${cells.join('\n')}\n`
  const avro = await inferSchema(fileWith('in.csv', content), {})
  expect(await resultOf(copying({ avro }), { 'in.csv': content })).toEqual(values.map((v) => ({ v })))
})

const ordersOf = (items: string[]): string[][] =>
  items.length < 2
    ? [items]
    : items.flatMap((item, at) => ordersOf(items.toSpliced(at, 1)).map((rest) => [item, ...rest]))

test.each([
  [['0.1', '1234567890123456.7891'], '1234567890123456.8891'],
  [['9007199254740993', '0.2'], '9007199254740993.2'],
  [['9007199254740993', '0.5', '0.5'], '9007199254740994'],
  [['-9007199254740993', '1000.1', '0.1', '0.1000000000000000001'], '-9007199254739992.6999999999999999999'],
  [['9007199254740993', '9007199254740991', '9007199254740990', '-0.25'], '27021597764222973.75'],
  [['9007199254740993', '1e300', '0.1', '-1e300'], '9007199254740993.1'],
])('with no schema %j sum to %s, in any order and however they are merged', async (cells, total) => {
  const summing = (t) =>
    t
      .source('in')
      .groupBy()
      .aggregate('all', { sum: agg.sum('v') })
      .to('out')
  expect((await replayed(summing, { 'in.csv': `v\n${cells.join('\n')}\n` })).text).toBe(`{"sum":${total}}\n`)
  for (const order of ordersOf(cells)) {
    for (const cut of order.keys()) {
      const [left, right] = [emptySum(), emptySum()]
      for (const [at, cell] of order.entries()) addToSum(at < cut ? left : right, numberOfText(cell))
      expect(String(totalOf(mergeSums(left, right)))).toBe(total)
    }
  }
})

test('an infinity beside a long is the sum', () => {
  const sum = emptySum()
  for (const value of [1n, -Infinity]) addToSum(sum, value)
  expect(totalOf(sum)).toBe(-Infinity)
})

test.each([
  ['jsonl', '{"d":-0.0,"f":-0.0,"i":0,"l":0}\n', '{"d":-0}\n'],
  ['csv', 'd,f,i,l\n-0.0,-0.0,0,0\n', 'd\n-0\n'],
])('zero keeps its sign in %s, unless the field is whole', async (format, typed, loose) => {
  const like = rowsLike({ d: 'double', f: 'float', i: 'int', l: 'long' })
  const into = `out.${format}`
  const zeros = { 'in.jsonl': '{"d":-0.0,"f":-0.0,"i":-0,"l":-0}\n' }
  expect((await replayed(copying(undefined, like), zeros, { into })).text).toBe(typed)
  expect((await replayed(copying(like, like), { [`in.${format}`]: typed }, { into })).text).toBe(typed)
  expect((await replayed(copying(), { 'in.jsonl': '{"d":-0.0}\n' }, { into })).text).toBe(loose)
})

test.each(['avro', 'csv', 'jsonl', 'parquet'])(
  'a float in %s rounds a double, and never a bigint or a decimal',
  async (format) => {
    const Float = rowsLike({ v: 'float' })
    const sent = (v: unknown) =>
      replayed(
        (t) =>
          t
            .source('in')
            .map(() => ({ v }))
            .to('out', Float),
        { 'in.jsonl': '{"n":1}' },
        { into: `out.${format}` },
      )
    const taken = [1 / 3, 16777217, 2n ** 40n, Decimal.from('12.34'), Decimal.from('0.10000000000000001')]
    for (const value of taken) expect((await sent(value)).report.sinks[0].written).toBe(1)
    for (const value of [16777217n, 123456790n, Decimal.from('16777217.00'), Decimal.from('1234567.89')])
      await expect(sent(value)).rejects.toThrow(/field v: .* has more digits than a float holds/)
  },
)

test("a decimal's arithmetic takes numbers, bigints and text exactly", () => {
  const price = Decimal.from('19.99')
  expect([price.times(3), price.times(3n), price.plus(0.01), price.minus('0.001')].map(String)).toEqual([
    '59.97',
    '59.97',
    '20.00',
    '19.989',
  ])
  expect(price.compare(19.99)).toBe(0)
})
