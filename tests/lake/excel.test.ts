import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { unzipSync, zipSync } from 'fflate'
import { Decimal, excel, TidemarkError } from 'tidemark'
import { expect, test } from 'vitest'
import { EVERYTHING, Everything, fileWith, MILLIS, newFolder, read, record, write } from '../formats/files/support.js'
import { decimal } from '../values/support.js'
import { describeWithPython, duck, python, run, typesOf } from './support.js'

const at = (name: string) => join(newFolder(), name)
const Order = record('Order', { orderId: 'string', day: { type: 'int', logicalType: 'date' }, cost: decimal(9, 2) })

/** A workbook that openpyxl saves. `sheets` is a Python dict of lists of rows. */
function workbook(sheets: string, more = '') {
  const path = at('book.xlsx')
  python(
    `import sys, openpyxl
from datetime import date, datetime, time
book = openpyxl.Workbook()
book.remove(book.active)
for name, rows in ${sheets}.items():
    sheet = book.create_sheet(name)
    for row in rows: sheet.append(row)
${more}
book.save(sys.argv[1])`,
    path,
  )
  return path
}

describeWithPython('openpyxl', 'a sheet', () => {
  const table = `['Order ID', 'Day', 'Cost'], ['007', date(2024, 3, 1), 0.1 + 0.2], [], [12, '4 Mar 2024', '1,234.50']`
  const orders = [
    { orderId: '007', day: 19783, cost: Decimal.from('0.30') },
    { orderId: '12', day: 19786, cost: Decimal.from('1234.50') },
  ]

  test('is read below a title, in either calendar, with text that stays text', async () => {
    const titled = `{'Orders': [['Orders of March'], ['Printed', date(2024, 4, 1)], [], ${table}], 'Sheet2': []}`
    for (const more of ['', 'book.epoch = openpyxl.utils.datetime.CALENDAR_MAC_1904']) {
      const path = workbook(titled, more)
      expect(await read(path, { schema: Order })).toMatchObject({ rows: orders, bad: [] })
      expect((await read(path)).rows[0]).toEqual({ 'Order ID': '007', Day: '2024-03-01', Cost: 0.3 })
    }
  })

  test('must be named if several could be meant, and a header in doubt must be too', async () => {
    const path = workbook(`{'Notes': [['a', 'b'], ['c', 'd', 'e', 'f'], [1, 2, 3, 4]], 'Orders': [${table}]}`)
    await expect(read(path)).rejects.toThrow('has the sheets Notes, Orders. Name one')
    expect((await read(path, { schema: Order })).rows).toEqual(orders)
    await expect(read(`${path}#Sums`)).rejects.toThrow('has no sheet Sums')
    expect((await read(`${path}#orders`, { schema: Order })).rows).toEqual(orders)
    await expect(read(`${path}#Notes`)).rejects.toThrow('the header could be row 1 or row 2')
    const format = excel({ sheet: 'Notes', headerRow: 2 })
    expect((await read(path, { format })).rows).toEqual([{ c: 1, d: 2, e: 3, f: 4 }])
  })

  test('has bad rows where a cell is an error, a formula with no result, a day number or a total', async () => {
    const day = 'date(2024, 3, 1)'
    const path = workbook(
      `{'S': [['orderId', 'day', 'cost'], ['a', ${day}, '#DIV/0!'], ['b', ${day}, '=1+1'], ['c', 45352, 1], ['d', ${day}, ${day}], ['Total', None, 3]]}`,
    )
    const { rows, bad } = await read(path, { schema: Order })
    expect([rows, ...bad.map(({ message }) => message.slice(path.length + 2))]).toEqual([
      [],
      'row 2, column cost: "#DIV/0!" is an error of the spreadsheet',
      expect.stringMatching(/^row 3, column cost: is a formula that was saved with no result/),
      expect.stringMatching(/^row 4, column day: "45352"/),
      expect.stringMatching(/^row 5, column cost: "2024-03-01"/),
      expect.stringMatching(/^row 6: is a row of totals/),
    ])
  })

  test('keeps its dates and times in a copy to Parquet, and takes a zone', async () => {
    const path = workbook(
      `{'S': [['day', 'at', 'time', 'ok'], [date(2024, 3, 1), datetime(2024, 3, 1, 23, 59, 59, 999000), time(8, 30), True]]}`,
    )
    const out = at('out.parquet')
    await run(path, out)
    expect(await typesOf(`'${out}'`)).toEqual({ day: 'DATE', at: 'TIMESTAMP', time: 'TIME', ok: 'BOOLEAN' })
    expect(await duck(`FROM '${out}'`)).toEqual([
      { day: '2024-03-01', at: '2024-03-01 23:59:59.999', time: '08:30:00', ok: true },
    ])
    const { rows } = await read(path, { schema: record('R', { at: MILLIS }), format: excel({ zone: 'Asia/Tokyo' }) })
    expect(rows).toEqual([{ at: Date.parse('2024-03-01T14:59:59.999Z') }])
  })

  test('is written with dates as dates, and with text that no spreadsheet runs or rounds', async () => {
    const [source, out] = [at('in.parquet'), at('out.xlsx')]
    await duck(`COPY (SELECT '=1+1' AS formula, '007' AS code, 9007199254740993 AS id, 12.50 AS cost, 0.1::FLOAT AS ratio,
      DATE '2024-03-01' AS day, TIMESTAMPTZ '2024-03-01 12:00:00.25' AS "at", DATE '1850-01-01' AS old, [1] AS list) TO '${source}'`)
    await run(source, `${out}#Sums & more`, (t) =>
      t.source('in').to('out', { format: excel({ zone: 'Europe/Paris' }) }),
    )
    const script = `import sys, openpyxl
print(*(f'{cell.data_type} {cell.value}' for cell in openpyxl.load_workbook(sys.argv[1])['Sums & more'][2]), sep='|')`
    expect(python(script, out)).toBe(
      's =1+1|s 007|s 9007199254740993|n 12.5|n 0.1|d 2024-03-01 00:00:00|d 2024-03-01 13:00:00.250000|s 1850-01-01|s [1]',
    )
  })
})

test('rows of every type come back from a sheet as they were', async () => {
  const rows = EVERYTHING.map((row) => ({ ...row, note: row.note === '' ? '_x0041_ \x01' : row.note }))
  const path = await write(at('rows.xlsx'), rows, { schema: Everything })
  expect(await read(path, { schema: Everything })).toMatchObject({ rows, bad: [] })
})

test('a sheet past the limit is refused by its stated size, and so are more rows than one holds', async () => {
  const zip = readFileSync(
    await write(
      at('rows.xlsx'),
      Array.from({ length: 30_000 }, (_, n) => ({ a: Math.sin(n) })),
    ),
  )
  zip.writeUInt32LE(2 ** 28 + 1, zip.lastIndexOf('xl/worksheets/sheet1.xml') - 22)
  await expect(read(fileWith('large.xlsx', zip))).rejects.toThrow('more than 256 MiB in one sheet')
  const rows = fileWith('rows.csv', `a\n${'1\n'.repeat(2 ** 20)}`)
  await expect(run(rows, at('rows.xlsx'))).rejects.toThrow('more than the 1048575 rows that a sheet holds')
})

test('a file that is no workbook, or is damaged, is refused by name', async () => {
  const zip = readFileSync(await write(at('rows.xlsx'), [{ a: 'text', b: new Date(0) }]))
  const parts = unzipSync(zip)
  const cut = zipSync({ ...parts, 'xl/worksheets/sheet1.xml': parts['xl/worksheets/sheet1.xml'].subarray(0, -30) })
  for (const content of ['', 'a,b\n', zip.subarray(0, -40), cut, zipSync({ a: new Uint8Array(1) })]) {
    const path = fileWith('bad.xlsx', content)
    await expect(read(path)).rejects.toSatisfy(
      (error: Error) => error instanceof TidemarkError && error.message.startsWith(path),
    )
  }
})
