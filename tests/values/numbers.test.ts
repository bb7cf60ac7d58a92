import { expect, test } from 'vitest'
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
