import { csv, Decimal } from 'tidemark'
import { expect, test } from 'vitest'
import { record, rowsOf, Trade, written } from './support.js'

const TRADE = { symbol: 'IBM', ts: 1709559000000, price: 181.9, size: 5 }

test('a schema gives the columns, their order and the header, even with no rows', async () => {
  const request = { schema: Trade }
  expect(await written('a.csv', [{ extra: 1, ...TRADE, size: 5n }], request)).toBe(
    'symbol,ts,price,size\nIBM,2024-03-04T13:30:00.000Z,181.9,5\n',
  )
  expect(await written('a.tsv', [], request)).toBe('symbol\tts\tprice\tsize\n')
  const european = csv({ separator: ';', decimal: ',', header: false })
  expect(await written('a.csv', [TRADE], { ...request, format: european })).toBe(
    'IBM;2024-03-04T13:30:00.000Z;"181,9";5\n',
  )
})

test('with no header, one text is one cell and a line end', async () => {
  expect(await written('a.csv', [{ value: 'Hello, World!' }], { format: csv({ header: false }) })).toBe(
    '"Hello, World!"\n',
  )
})

test.each([
  [{ size: 1.5 }, /size: "1.5" does not fit/],
  [{ price: '1' }, /price: "1" is text/],
  [{ ts: null }, /ts: is null/],
  [{ symbol: undefined }, /symbol: is missing/],
])('%j does not fit the schema', async (change, message) => {
  await expect(written('a.csv', [{ ...TRADE, ...change }], { schema: Trade })).rejects.toThrow(message)
})

test('with no schema the first row gives the columns, and no row is shifted or cut', async () => {
  const rows = [
    { a: 'x,\ny', b: 9007199254740993n, at: 0 },
    { at: 1000, b: Decimal.from('-0.01'), a: { c: [1] } },
  ]
  expect(await written('a.csv', rows, { times: ['at'] })).toBe(
    'a,b,at\n"x,\ny",9007199254740993,1970-01-01T00:00:00.000Z\n"{""c"":[1]}",-0.01,1970-01-01T00:00:01.000Z\n',
  )
  for (const other of [{ a: 1 }, { a: 1, c: 2 }, { a: 1, b: 2, c: 3 }]) {
    await expect(written('a.csv', [{ a: 1, b: 2 }, other])).rejects.toThrow(/Row 2 .* the file has a, b/)
  }
  expect(await written('a.csv', [], { format: csv({ columns: ['a', 'b'] }) })).toBe('a,b\n')
})

test('a formula stays text, and a number stays a number', async () => {
  const rows = ['=1+1', '@A1', "'=x", '-2+3', '-5', '+1.5e3', "it's"].map((text) => ({ '=a': text }))
  const text = await written('a.csv', rows)
  expect(text).toBe("'=a\n'=1+1\n'@A1\n''=x\n'-2+3\n-5\n+1.5e3\nit's\n")
  expect(await rowsOf('a.csv', text)).toEqual(rows)
  expect(await written('a.csv', rows.slice(0, 1), { format: csv({ guardFormulas: false }) })).toBe('=a\n=1+1\n')
})

test('a row of nulls is not taken for an empty row', async () => {
  const schema = record('R', { a: ['null', 'string'], b: ['null', 'int'] })
  const rows = [{ a: null, b: null }]
  expect(await rowsOf('a.csv', await written('a.csv', rows, { schema }), { schema })).toEqual(rows)
  expect(await rowsOf('a.csv', await written('a.csv', [{ a: '' }]))).toEqual([{ a: '' }])
})
