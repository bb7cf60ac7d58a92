import { parse } from 'csv-parse/sync'
import fc from 'fast-check'
import { csv } from 'tidemark'
import { expect, test } from 'vitest'
import { readCsv } from '../../../services/formats/files/csv/read.js'
import { collector, fileWith, MILLIS, read, record, rowsOf, written } from './support.js'

const runs = (numRuns: number) => ({ seed: 5, numRuns })
const textOf = (...pieces: string[]) =>
  fc.array(fc.constantFrom(...pieces), { maxLength: 6 }).map((parts) => parts.join(''))
const anyText = textOf('a', 'é', '😀', '1', ' ', '"', ',', ';', '\t', '\n', '\r\n', '\r', '#', "'", '=', '-', '@', 'NA')
const separators = fc.constantFrom(',', ';', '\t', ' ')

test('well-formed CSV is read as csv-parse reads it', async () => {
  const cell = fc.oneof(
    anyText.map((text) => `"${text.replaceAll('"', '""')}"`),
    textOf('a', 'é', '1', '#', "'", 'x"', '='),
  )
  const rows = fc.array(fc.tuple(cell, cell, cell).filter((cells) => cells.join('') !== ''))
  await fc.assert(
    fc.asyncProperty(rows, separators, fc.constantFrom('\n', '\r\n', '\r'), async (cells, separator, lineEnd) => {
      const text = [['a', 'b', 'c'], ...cells].map((row) => row.join(separator)).join(lineEnd)
      const expected = parse(text, { columns: true, delimiter: separator, relax_quotes: true })
      const format = csv({ separator, quote: '"', guardFormulas: false })
      expect(await rowsOf('p.txt', text, { format, splitBytes: 16 })).toEqual(expected)
    }),
    runs(250),
  )
})

test('any bytes give the same rows, bad rows and positions however they are split', async () => {
  const junk = fc.array(
    fc.constantFrom('a', '12" pipe', '"', '""', ',', ', ', ' ', '\n', '\n', '\r\n', '\r', 'b,c\n'),
    { size: 'medium' },
  )
  let splits = 0
  await fc.assert(
    fc.asyncProperty(
      junk,
      fc.constantFrom(',', ' '),
      fc.integer({ min: 1, max: 30 }),
      async (pieces, separator, splitBytes) => {
        const path = fileWith('p.txt', `x${separator}y\n${pieces.join('')}`)
        const format = csv({ separator, columns: ['x', 'y'] })
        const { plan, ...split } = await read(path, { format, splitBytes })
        const { plan: _, ...whole } = await read(path, { format })
        splits += plan.splits.length
        expect(split).toEqual(whole)
      },
    ),
    runs(250),
  )
  expect(splits).toBeGreaterThan(750)
})

test('a row is the same wherever a chunk ends in it', async () => {
  const text = 'x,y\na,b\n"é""\r\n",12" pipe\r\n "q" ,😀\r1,2,3\n'.replace(
    /\n(.*)/s,
    (_, rows) => `\n${rows.repeat(9)}`,
  )
  const path = fileWith('p.csv', text)
  const { plan: _, ...whole } = await read(path)
  expect([whole.rows.length, whole.bad.length]).toEqual([27, 9])
  for (let maxRowBytes = 20; maxRowBytes < 70; maxRowBytes++) {
    const { plan: __, ...chunked } = await read(path, { format: csv({ maxRowBytes }), splitBytes: 90 })
    expect(chunked).toEqual(whole)
  }
})

test('the generated scanner gives what the plain path gives', async () => {
  const number = fc.oneof(fc.stringMatching(/^-?\d{1,3}$/), fc.stringMatching(/^-?\d{0,18}([.,]\d{0,4})?$/))
  const time = fc.constantFrom(
    '2024-03-04T13:30:00Z',
    '2024-03-04T13:30:01.002Z',
    '2024-03-04T13:30:59.999Z',
    '2024-03-04T13:31:00.000Z',
    '2024-03-04T13:30:60.000Z',
    '2024-03-04T13:30:01.00xZ',
    '2024-03-04T13:30:01,002Z',
    '2024-03-04 13:30:00.5',
    '2024-03-04',
    '2024-03-04T13:30:00.123456+01:00',
    '2024-02-30T13:30:00Z',
    '1709559000000',
    '-5',
  )
  const kinds = [
    ['string', textOf('a', 'é', ' ', "'", '=', 'NA', '\t', '"', 'Total', ',', '\n')],
    ['int', number],
    ['long', number],
    ['double', number],
    ['float', number],
    [MILLIS, time],
    [{ type: 'long', logicalType: 'timestamp-micros' }, time],
    [{ type: 'long', logicalType: 'timestamp-nanos' }, time],
    [{ type: 'int', logicalType: 'date' }, time],
  ] as const
  const odd = fc.constantFrom('', ' ', 'NA', '1', '-0', '2147483648', '1.000', '"x"y', '1e3', '1,2', '2024-')
  const cellOf = (usual) =>
    fc
      .tuple(fc.oneof({ arbitrary: usual, weight: 5 }, odd), fc.nat(9))
      .map(([text, how]) => (how === 0 ? `"${text}"` : how === 1 ? ` ${text}` : text))
  const table = fc
    .array(fc.tuple(fc.constantFrom(...kinds), fc.boolean()), { minLength: 1, maxLength: 3 })
    .chain((columns) =>
      fc.tuple(
        fc.constant(columns),
        fc.array(fc.tuple(...columns.map(([[, usual]]) => cellOf(usual))), { minLength: 30, maxLength: 30 }),
      ),
    )
  const options = fc.record(
    {
      separator: separators,
      nulls: fc.constantFrom(['NA'], ['1', '']),
      decimal: fc.constantFrom('.', ','),
      zone: fc.constant('Asia/Tokyo'),
      trim: fc.boolean(),
    },
    { requiredKeys: ['separator'] },
  )
  let good = 0
  await fc.assert(
    fc.asyncProperty(table, options, fc.nat(3), async ([columns, cells], format: any, mode) => {
      const names = columns.map((_, at) => `c${at}`)
      const types = columns.map(([[type], nullable], at) => [names[at], nullable ? ['null', type] : type])
      const path = fileWith('p.txt', [names, ...cells].map((row) => row.join(format.separator)).join('\n'))
      const request =
        mode === 0
          ? { format: csv({ ...format, numbers: ['c0'] }) }
          : { format: csv(format), schema: record('R', Object.fromEntries(types)) }
      const wanted = mode === 1 ? ['c1'] : undefined
      const { plan, ...fast } = await read(path, request, { wanted })
      const { seen, receiver } = collector()
      await readCsv(plan.splits[0] as any, receiver, { wanted }, () => (_bytes, at) => at)
      good += fast.rows.length
      expect(fast).toEqual(seen)
    }),
    runs(300),
  )
  expect(good).toBeGreaterThan(1500)
})

test('written text is what csv-parse reads, runs as no formula, and comes back', async () => {
  const rows = fc.array(
    fc.record(
      { a: anyText, b: fc.option(anyText), n: fc.option(fc.double({ noNaN: true }).map((n) => n + 0)) },
      { noNullPrototype: true },
    ),
  )
  const schema = record('R', { a: 'string', b: ['null', 'string'], n: ['null', 'double'] })
  await fc.assert(
    fc.asyncProperty(rows, separators, fc.constantFrom(undefined, ['NA']), async (given, separator, nulls) => {
      const format = csv({ separator, nulls })
      const text = await written('w.txt', given, { schema, format })
      expect(await rowsOf('w.txt', text, { schema, format })).toEqual(given)
      const cells = parse(text, { delimiter: separator, from: 2 }).map(([a]) => a)
      expect(cells.map((cell, at) => (cell === `'${given[at].a}` ? given[at].a : cell))).toEqual(
        given.map(({ a }) => a),
      )
      expect(cells.filter((cell) => /^\s*[=@-]/.test(cell) && !/^-(\d[\d,]*)?$/.test(cell))).toEqual([])
    }),
    runs(120),
  )
})
