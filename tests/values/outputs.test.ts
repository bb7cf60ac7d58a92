import { existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { agg, count, csv, hopping, session, sliding, tumbling } from 'tidemark'
import { describe, expect, test } from 'vitest'
import { tidemark } from '../scheduler/support.js'
import { copying, fileWith, lines, newFolder, record, replayed, resultOf, rowsLike } from './support.js'

const filesIn = (folder: string) =>
  readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((name) => name.includes('.'))
    .sort()

test('a run that rejects most of a source changes nothing, unless that share is allowed', async () => {
  const folder = newFolder()
  const [out, rejects] = [fileWith('good.jsonl', 'earlier', folder), join(folder, 'bad.jsonl')]
  const run = (content: string, maxRejected?: number) =>
    replayed(copying(rowsLike({ n: 'int' })), { 'in.csv': content }, { out: { out }, rejects, maxRejected })
  await expect(run('n\nx\ny\n1\n')).rejects.toThrow(
    /2 of the 3 records of "in" are bad.*line 2, column n: "x".*--max-rejected/s,
  )
  await expect(run('n\nx\n1\n2\n', 0.25)).rejects.toThrow(/over 25%/)
  expect([readFileSync(out, 'utf8'), existsSync(rejects)]).toEqual(['earlier', false])
  expect((await run('n\nx\n1\n')).report.sources[0].rejected).toBe(1)
  expect((await run('n\nx\n', 1)).report.sinks[0].written).toBe(0)
})

test('fields name folders too, and only the partitions that a run writes are replaced', async () => {
  const folder = newFolder()
  const run = (rows: string, ifExists?: any, pattern = 'day={day}/{shop}-{day}.csv') =>
    replayed(copying(), { 'in.csv': `day,shop\n${rows}` }, { out: { out: join(folder, pattern) }, ifExists })
  await run('mon,a\nmon,b\n')
  await run('tue,a\ntue,../b\n')
  await expect(run('wed,a\ntue,c\n')).rejects.toThrow(/day=tue already holds data/)
  await run('tue,a\n', 'append')
  fileWith('day=tue/notes.txt', '', folder)
  expect(filesIn(folder)).toEqual([
    'day=mon/a-mon.csv',
    'day=mon/b-mon.csv',
    'day=tue/%2E.%2Fb-tue.csv',
    'day=tue/a-tue.csv',
    'day=tue/a-tue~2.csv',
    'day=tue/notes.txt',
  ])
  await run('tue,c\n', 'replace')
  await run('wed,a\n', 'replace', 'day={day}/')
  expect(filesIn(folder)).toEqual([
    'day=mon/a-mon.csv',
    'day=mon/b-mon.csv',
    'day=tue/c-tue.csv',
    'day=tue/notes.txt',
    'day=wed/part.csv',
  ])
  expect(readFileSync(join(folder, 'day=tue/c-tue.csv'), 'utf8')).toBe('shop\nc\n')
})

test.each([
  ['gs://bucket/rows.csv', /gs:\/\/ is not read or written/],
  ['rows.orc', /named as a orc file/],
  ['rows.parquet.gz', /compressed inside/],
  ['{a}.XLS', /named as a XLS file/],
])('%s is refused as an output and makes nothing', async (out, message) => {
  const define = (t) => t.source('in').to('out', { format: csv() })
  await expect(replayed(define, { 'in.csv': 'a\n1\n' }, { out: { out } })).rejects.toThrow(message)
  expect(existsSync(out.split('/')[0])).toBe(false)
})

test('no output replaces a module, what it imports, or a schema', async () => {
  const folder = newFolder()
  const code = `import { topology } from 'tidemark'
    import name from './name.json'
    export default topology(name, (t) => { t.source('in').to('out') })`
  const sources = {
    'job.ts': code,
    'name.json': '"job"',
    'row.avsc': '{}',
    'row.json': JSON.stringify(record('Row', { a: 'int' })),
  }
  for (const [name, content] of Object.entries(sources)) fileWith(name, content, folder)
  symlinkSync('row.avsc', join(folder, 'link'))
  fileWith('in.csv', 'a\nrow\n', folder)
  const outputs = ['job.ts', 'name.json', 'row.avsc', 'row.json', 'link', '{a}.avsc', 'o.csv --rejects job.ts']
  for (const output of outputs) {
    const line = `replay job.ts --in in=in.csv --out-format csv --replace --out out=${output}`
    const { status, stderr } = await tidemark(folder, line.split(' '))
    expect([status, stderr]).toEqual([
      2,
      expect.stringMatching(/could replace a (module|schema)|holds an Avro schema|both an input and an output/),
    ])
  }
  for (const [name, content] of Object.entries(sources)) expect(readFileSync(join(folder, name), 'utf8')).toBe(content)
})

describe('slices', () => {
  const HOUR = 3_600_000
  const START = Date.UTC(2025, 2, 28)
  const events = Array.from({ length: 120 }, (_, n) => ({
    n,
    k: 'abc'[(n * n) % 3],
    at: START + n * 47 * 60_000 + ((n * 7919) % 40) * 60_000,
  }))
  const input = { 'in.jsonl': lines(...events) }
  const columns = { rows: agg.collect('n') }
  const windowed = (window) => (rows) => rows.groupBy('k').window(window).aggregate('w', columns)

  test.each<[string, (rows: any) => any]>([
    ['a copy', (rows) => rows],
    ['sessions', windowed(session('2h'))],
    ['local days', windowed(tumbling('1d', { zone: 'Europe/Paris' }))],
    ['hopping windows', windowed(hopping('30h', '7h'))],
    ['sliding windows', windowed(sliding('5h'))],
    ['count windows', windowed(count(7))],
    ['a dedupe', (rows) => rows.groupBy('k').dedupe('d', { within: '9h' })],
    [
      'an outer join',
      (rows) =>
        rows.outerJoin(
          'j',
          rows.filter(({ n }) => n % 5 === 0),
          { on: 'k', as: 'other', within: ['1h', '4h'] },
        ),
    ],
    [
      'a join with a running count',
      (rows) => rows.join('j', rows.groupBy('k').aggregate('t', { seen: agg.count() }), { on: 'k', as: 'total' }),
    ],
    [
      'windows of windows',
      (rows) =>
        windowed(tumbling('5h'))(rows)
          .groupBy()
          .window(hopping('1d', '9h'))
          .aggregate('again', { all: agg.collect('rows') }),
    ],
  ])('of %s add up to the whole', async (_, steps) => {
    const define = (t) => steps(t.source('in', { time: 'at' })).to('out')
    const bounds = [undefined, START + 24 * HOUR, START + 48 * HOUR, START + 61 * HOUR, undefined]
    const slices = await Promise.all(
      [0, 1, 2, 3].map((at) => resultOf(define, input, { from: bounds[at], until: bounds[at + 1] })),
    )
    const sorted = (rows: unknown[]) => rows.map((row) => JSON.stringify(row)).sort()
    expect(sorted(slices.flat())).toEqual(sorted(await resultOf(define, input)))
    expect(slices.filter((rows) => rows.length > 0).length).toBeGreaterThan(2)
  })

  test('a total is of the slice alone, and the records that were of no use are counted', async () => {
    const [from, until] = [START + 24 * HOUR, START + 48 * HOUR]
    const inside = events.filter(({ at }) => at >= from && at < until).length
    const define = (t) => t.source('in', { time: 'at' }).groupBy().aggregate('all', { n: agg.count() }).to('out')
    const { text, report } = await replayed(define, input, { from, until })
    expect(JSON.parse(text)).toEqual({ n: inside })
    expect(report.sources[0]).toMatchObject({ read: inside, outside: events.length - inside })
  })
})
