import { gzipSync } from 'node:zlib'
import { csv, Decimal } from 'tidemark'
import { describe, expect, test } from 'vitest'
import { locate } from '../../../services/formats/files/input.js'
import { fileWith, read, record, rowsOf, Trade } from './support.js'

const HEADER = 'symbol,ts,price,size\n'
const CLEAN = `${HEADER}IBM,2024-03-04T13:30:00Z,181.905,1200\nA B,1709559001000,-12.25,5\n`
const TRADES = [
  { symbol: 'IBM', ts: 1709559000000, price: 181.905, size: 1200 },
  { symbol: 'A B', ts: 1709559001000, price: -12.25, size: 5 },
]
const trades = (text, options?) => rowsOf('t.csv', text, { schema: Trade, format: csv(options) })

describe('CSV as people save it', () => {
  test.each(
    Object.entries({
      clean: CLEAN,
      'a byte-order mark before a quoted header': `\ufeff${CLEAN.replace('symbol', '"symbol"')}`,
      CRLF: CLEAN.replaceAll('\n', '\r\n'),
      CR: CLEAN.replaceAll('\n', '\r'),
      'no last line end': CLEAN.trimEnd(),
      tabs: CLEAN.replaceAll(',', '\t'),
      semicolons: CLEAN.replaceAll(',', ';'),
      'semicolons and decimal commas': CLEAN.replaceAll(',', ';').replaceAll('.', ','),
      'a sep line': `sep=|\n${CLEAN.replaceAll(',', '|')}`,
      'all in quotes': CLEAN.replace(/[^,\n]+/g, '"$&"'),
      'spaces around cells': CLEAN.replaceAll(',', ' , '),
      'another case': CLEAN.replace(HEADER, ' Symbol ,TS,Price,SIZE\n'),
      'a title': `Trades; all, of them\n\nExported,today\n${CLEAN}`,
      'empty rows': `\n${CLEAN.replace('\nA', '\n\n  \n,,,\nA')},,,\n\n`,
      'a separator at each end of line': CLEAN.replaceAll('\n', ',\n'),
      'other columns, in another order':
        'size,x,price,ts,symbol\n1200,,181.905,1709559000000,IBM\n5,"a,b",-12.25,1709559001000,A B',
      'a space and no zone': CLEAN.replace('T13:30:00Z', ' 13:30:00'),
      'an offset': CLEAN.replace('13:30:00Z', '19:00:00+05:30'),
    }),
  )('%s', async (_, text) => expect(await trades(text)).toEqual(TRADES))

  test('text is read as typed', async () => {
    const rows = await rowsOf('t.csv', 'a,b\n#1,12" pipe\n"two\nlines",007\n" x ""y"" ",0E68\n,\'s\n')
    expect(rows).toEqual([
      { a: '#1', b: '12" pipe' },
      { a: 'two\nlines', b: '007' },
      { a: ' x "y" ', b: '0E68' },
      { a: '', b: "'s" },
    ])
    expect(await rowsOf('t.csv', 'a\n x \n', { format: csv({ trim: false }) })).toEqual([{ a: ' x ' }])
  })

  test('what is ambiguous is refused, with the option that settles it', async () => {
    const text = `${HEADER}IBM,03/04/2024,"1,234",1\n`
    await expect(trades(text)).rejects.toThrow(/t.csv, line 2, column ts: "03\/04\/2024" is ambiguous.*dateOrder/)
    await expect(trades(text, { dateOrder: 'day-first' })).rejects.toThrow(
      /column price: "1,234" is ambiguous.*decimal/,
    )
    expect(await trades(text, { dateOrder: 'day-first', decimal: '.', zone: 'Europe/Paris' })).toEqual([
      { symbol: 'IBM', ts: Date.UTC(2024, 3, 2, 22), price: 1234, size: 1 },
    ])
    await expect(trades('symbol;ts;price;size\nA;1;1,5;1\nA;1;1.5;1\nA;1;1.234;1')).rejects.toThrow(/line 4.*ambiguous/)
  })

  test('another encoding is an option, and a wrong byte spoils one row', async () => {
    const bytes = Buffer.from('a\ncaf\xe9 \x80\nok\n', 'latin1')
    expect(await rowsOf('t.csv', bytes, { format: csv({ encoding: 'windows-1252' }) })).toEqual([
      { a: 'café €' },
      { a: 'ok' },
    ])
    const { rows, bad } = await read(fileWith('t.csv', bytes))
    expect([rows, bad[0].message]).toEqual([[{ a: 'ok' }], expect.stringMatching(/line 2.*not valid UTF-8.*encoding/)])
    const wide = Buffer.from(`\ufeff${CLEAN}`, 'utf16le')
    expect(await trades(wide, { encoding: 'utf-16le' })).toEqual(TRADES)
    await expect(trades(wide)).rejects.toThrow(/not valid UTF-8/)
    await expect(trades(wide.subarray(0, -1), { encoding: 'utf-16le' })).rejects.toThrow(/not valid utf-16le/)
  })
})

describe('columns', () => {
  test('with no header they are in the order of the schema or of the option', async () => {
    const format = csv({ header: false })
    expect(await rowsOf('t.csv', 'Hello; you\n', { schema: record('M', { value: 'string' }), format })).toEqual([
      { value: 'Hello; you' },
    ])
    expect(await rowsOf('t.csv', '1,a', { format })).toEqual([{ column1: '1', column2: 'a' }])
    const spaced = csv({ header: false, separator: ' ', columns: ['n', 'c'], numbers: ['n'], nulls: ['null'] })
    expect(await rowsOf('t.txt', '1 a\nnull b\n', { format: spaced })).toEqual([
      { n: 1, c: 'a' },
      { n: null, c: 'b' },
    ])
  })

  test('named columns are found with no schema', async () => {
    const text = 'Prices\nVenue; Stock; Price\nX; IBM; 1,125\n'
    expect(await rowsOf('t.csv', text, { format: csv({ numbers: ['price'] }), expected: ['stock'] })).toEqual([
      { Venue: 'X', stock: 'IBM', price: 1.125 },
    ])
  })

  test('with no names, only a plain title is passed over', async () => {
    expect(await rowsOf('t.csv', 'Report\n\na;b\n1;2\n')).toEqual([{ a: '1', b: '2' }])
    await expect(rowsOf('t.csv', 'name\nSmith, John\nDoe, Jane\n')).rejects.toThrow(
      /may be a title above two columns.*skipLines/,
    )
    expect(await rowsOf('t.csv', 'x\na,b\n1,2\n', { format: csv({ skipLines: 1 }) })).toEqual([{ a: '1', b: '2' }])
  })

  test('names match loosely unless that is ambiguous, and are never code', async () => {
    const schema = record('R', { orderId: 'int' })
    expect(await rowsOf('t.csv', 'ORDER_ID\n1', { schema })).toEqual([{ orderId: 1 }])
    expect(await rowsOf('t.csv', 'order_id,orderId\n1,2', { schema })).toEqual([{ orderId: 2 }])
    await expect(rowsOf('t.csv', 'order_id,Order Id\n1,2', { schema })).rejects.toThrow(/columns 1 and 2/)
    const [row] = await rowsOf('t.csv', '__proto__,"a""}`\\",b,b\n1,2,3,4')
    expect(Object.entries(row)).toEqual([
      ['__proto__', '1'],
      ['a"}`\\', '2'],
      ['b', '3'],
      ['b_2', '4'],
    ])
  })

  test('a missing column lists those found, unless it has a default', async () => {
    await expect(trades('symbol,ts,cost,size\n')).rejects.toThrow(
      /no column price. Its columns are "symbol", "ts", "cost", "size"/,
    )
    const schema = { ...Trade, fields: [...Trade.fields, { name: 'venue', type: 'string', default: 'X' }] }
    expect((await rowsOf('t.csv', CLEAN, { schema }))[0].venue).toBe('X')
    expect(await trades(HEADER)).toEqual([])
    await expect(trades('')).rejects.toThrow(/is empty/)
  })

  test('only the schema decides types and nulls', async () => {
    const schema = record('R', {
      id: 'long',
      cost: { type: 'bytes', logicalType: 'decimal', precision: 5, scale: 2 },
      n: ['null', 'int'],
      note: ['null', 'string'],
      code: 'string',
    })
    const text = 'id,cost,n,note,code\n9007199254740993,5.84,NA,NA,NA\n-4503599627370497,-0.01,-999,"NA",\n'
    expect(await rowsOf('t.csv', text, { schema, format: csv({ nulls: ['NA', '-999'] }) })).toEqual([
      { id: 9007199254740993n, cost: Decimal.from('5.84'), n: null, note: null, code: 'NA' },
      { id: -4503599627370497n, cost: Decimal.from('-0.01'), n: null, note: 'NA', code: '' },
    ])
  })
})

describe('bad rows', () => {
  const text = `${HEADER}"A\r\nB",1,1,1\r\nC,1,abc,1\r\nD,1,1\nE,1,1,1,1\n"F"x,1,1,1\nG,1,1,\nH,1,1,1\n"I,1,1,1\nJ,1,1,1\n`

  test.each([
    ['t.csv', text],
    ['t.CSV.gz', gzipSync(text)],
  ])('in %s each has its place and text, and reading goes on', async (name, content) => {
    const path = fileWith(name, content)
    const { rows, bad, positions, plan } = await read(path, { schema: Trade }, { wanted: ['symbol'] })
    expect(rows).toEqual([{ symbol: 'A\r\nB' }, { symbol: 'H' }])
    expect(bad.map(({ line, column, raw }) => [line, column, raw])).toEqual([
      [4, 'price', 'C,1,abc,1'],
      [5, 'size', 'D,1,1'],
      [6, null, 'E,1,1,1,1'],
      [7, 'symbol', '"F"x,1,1,1'],
      [8, 'size', 'G,1,1,'],
      [10, null, '"I,1,1,1\nJ,1,1,1'],
    ])
    expect(bad[0]).toMatchObject({
      message: `${path}, line 4, column price: "abc" is not a number`,
      reason: 'the value is not a number',
    })
    expect(await locate(plan, positions[6])).toBe(`${path}, line 9`)
  })

  test('a row of totals is not counted as data', async () => {
    const totals = 'stock,venue,price\nTotal,Paris,1\nIBM,,2\n"Grand Total",,3\n'
    await expect(rowsOf('t.csv', totals)).rejects.toThrow(/line 4.*totals.*keepTotals/)
    expect(await rowsOf('t.csv', totals, { format: csv({ keepTotals: true }) })).toHaveLength(3)
  })

  test('a row past the limit ends the reading', async () => {
    const long = `${HEADER}A,1,1,1\n"${'x\n'.repeat(400_000)}",1,1,1\n`
    expect(await trades(long)).toHaveLength(2)
    await expect(trades(long, { maxRowBytes: 500_000 })).rejects.toThrow(/line 3: the row is longer than 500000 bytes/)
  })
})
