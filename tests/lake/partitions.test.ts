import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { agg, csv, hopping, parquet, schema, session, sliding, tumbling } from 'tidemark'
import { describe, expect, test } from 'vitest'
import { periodOf } from '../../services/formats/files/read/partition-periods.js'
import { Lane, RowSpool } from '../../services/formats/files/write/row-spool.js'
import { jsonLinesOf } from '../batch/support.js'
import { fileWith, newFolder, read, record, write } from '../formats/files/support.js'
import { describeWithPython, differences, duck, python, run, typesOf } from './support.js'

function folderOf(files: Record<string, string>) {
  const folder = newFolder()
  for (const [name, content] of Object.entries(files)) fileWith(name, content, folder)
  return folder
}

describe('a folder such as day=2024-03-01 gives a field', () => {
  const files = {
    'day=2024-03-01/shop=7/a.csv': 'cents\n1\n',
    'day=2024-03-02/shop=__HIVE_DEFAULT_PARTITION__/a.jsonl': '{"cents":"2"}\n',
  }

  test('also where the pattern starts below it', async () => {
    const folder = folderOf(files)
    const first = { cents: '1', day: '2024-03-01', shop: 7 }
    expect((await read(folder)).rows).toEqual([first, { cents: '2', day: '2024-03-02', shop: null }])
    expect((await read(`${folder}/day=2024-03-01/shop=7/*.csv`)).rows).toEqual([first])
    expect((await read(`${folder}/day=2024-03-01`, { format: csv({ partitions: false }) })).rows).toEqual([
      { cents: '1' },
    ])
  })

  test("in the schema's type and spelling, which is then not said to be missing", async () => {
    const Order = record('Order', { Day: { type: 'int', logicalType: 'date' }, shop: ['null', 'string'], cents: 'int' })
    const out = join(newFolder(), 'out.csv')
    const report = await run(folderOf(files), out, (t) => t.source('in', schema(Order)).to('out'))
    expect([readFileSync(out, 'utf8'), report.defaulted]).toEqual([
      'Day,shop,cents\n2024-03-01,7,1\n2024-03-02,,2\n',
      [],
    ])
    await expect(read(folderOf({ 'day=mon/a.csv': 'shop,cents\na,1\n' }), { schema: Order })).rejects.toThrow(
      /day=mon\/a.csv, folder for the field Day: "mon"/,
    )
  })

  test('unless the file has it, and digits with a leading zero stay text', async () => {
    const folder = folderOf({ 'n=1/zip=007/a.csv': 'n\n5\n', 'n=2/zip=12/a.csv': 'other\nx\n' })
    expect((await read(folder)).rows).toEqual([
      { n: '5', zip: '007' },
      { other: 'x', n: 2, zip: '12' },
    ])
  })

  test('to files with no header, which hold the other fields', async () => {
    const request = { schema: record('R', { k: 'string', n: 'int' }), format: csv({ header: false }) }
    const folder = newFolder()
    await write(`${folder}/k={k}/`, [{ k: 'a', n: 1 }], request)
    expect((await read(folder, request)).rows).toEqual([{ k: 'a', n: 1 }])
  })
})

test.each([
  ['day=2024-03-31', 'Europe/Paris', '2024-03-30T23:00 2024-03-31T22:00'],
  ['dt=20240229', undefined, '2024-02-29T00:00 2024-03-01T00:00'],
  ['year=2024/month=12', undefined, '2024-12-01T00:00 2025-01-01T00:00'],
  ['year=2024/month=03/day=1/shop=a/hour=23', undefined, '2024-03-01T23:00 2024-03-02T00:00'],
  ['event_date=2024-03-01/hour=5', undefined, '2024-03-01T05:00 2024-03-01T06:00'],
  ['sold_at_hour=2024-03-01-05', undefined, '2024-03-01T05:00 2024-03-01T06:00'],
  ['year=2024/day=61', undefined, '2024-01-01T00:00 2025-01-01T00:00'],
  ['birth_date=2024-03-01', undefined, ''],
  ['month=3', undefined, ''],
  ['day=2024-02-30', undefined, ''],
])('the folders %s are named for a period', (folders, zone, expected) => {
  const period = periodOf(`lake/${folders}/a.csv`, 'soldAt', zone)
  expect(
    Object.values(period ?? {})
      .map((time) => new Date(time).toISOString().slice(0, 16))
      .join(' '),
  ).toBe(expected)
})

describe('a slice', () => {
  const slice = { from: Date.parse('2024-03-02'), until: Date.parse('2024-03-03') }
  const counting =
    (options = {}) =>
    (t: any) =>
      t
        .source('in', { time: 'ts', ...options })
        .groupBy('k')
        .aggregate('count', { n: agg.count() })
        .to('out')

  async function lake(format: string, dayOf: string) {
    const folder = join(newFolder(), 'lake')
    await duck(`COPY (SELECT TIMESTAMPTZ '2024-03-01' + to_hours(i) AS ts, 'a' AS k, ${dayOf} AS day FROM range(120) AS r(i))
      TO '${folder}' (FORMAT ${format}, PARTITION_BY day)`)
    return folder
  }
  async function counted(folder: string, define = counting()) {
    const out = join(newFolder(), 'out.jsonl')
    const { sources } = await run(folder, out, define, slice)
    return [jsonLinesOf(readFileSync(out, 'utf8')).map(({ n }) => n), sources[0].unopened]
  }

  const distrusting = (format: string) =>
    counting({ format: (format === 'csv' ? csv : parquet)({ skipPartitions: false }) })

  test.each(['parquet', 'csv'])(
    'of %s has a late event that lies in a later partition, if told to look',
    async (format) => {
      const folder = await lake(format, `if(i = 30, DATE '2024-03-05', ts::DATE)`)
      expect(await counted(folder, distrusting(format))).toEqual([[24], undefined])
    },
  )

  test.each(['parquet', 'csv'])('opens no partition of %s outside it', async (format) => {
    const folder = await lake(format, 'ts::DATE')
    for (const day of [1, 3]) writeFileSync(`${folder}/day=2024-03-0${day}/data_0.${format}`, '"spoilt')
    expect(await counted(folder)).toEqual([[24], 4])
  })

  test.each([
    ['a local clock', `(ts AT TIME ZONE 'Asia/Tokyo')::DATE`],
    ['the day of an export', `DATE '2024-06-01' + (i % 2)::INTEGER`],
  ])('is whole where the folders go by %s', async (_, dayOf) => {
    expect(await counted(await lake('parquet', dayOf))).toEqual([[24], undefined])
    const text = await lake('csv', dayOf)
    await expect(counted(text)).rejects.toThrow(/outside the time that its folder is named for.*skipPartitions/)
    expect(await counted(text, distrusting('csv'))).toEqual([[24], undefined])
  })

  const windowed =
    (...windows: any[]) =>
    (rows: any) =>
      windows.reduce(
        (before, window, at) =>
          before
            .groupBy('k')
            .window(window)
            .aggregate(`w${at}`, { n: at ? agg.sum('n') : agg.count() }),
        rows,
      )

  test.each([
    ['days', windowed(tumbling('1d')), 4],
    ['local days', windowed(tumbling('1d', { zone: 'Asia/Tokyo' })), 3],
    ['hopping windows', windowed(hopping('3d', '1d')), 2],
    ['windows of windows', windowed(tumbling('7h'), tumbling('1d')), 3],
    ['sliding windows', windowed(sliding('2h')), 3],
    ['sessions', windowed(session('30m')), 2],
  ])('of %s gives what it gives with every partition open', async (_, steps, unopened) => {
    const [folder, later] = [
      await lake('csv', 'ts::DATE'),
      { from: slice.from + 86_400_000, until: slice.until + 86_400_000 },
    ]
    const results = []
    for (const skipPartitions of [true, false]) {
      const out = join(newFolder(), 'out.csv')
      const { sources } = await run(
        folder,
        out,
        (t) => steps(t.source('in', { time: 'ts', format: csv({ skipPartitions }) })).to('out'),
        later,
      )
      results.push([readFileSync(out, 'utf8'), sources[0].unopened])
    }
    expect(results[1][0]).toContain('2024-03-0')
    expect(results[0]).toEqual([results[1][0], unopened])
  })

  test("skips by the format's zone", async () => {
    const folder = await lake('csv', `(ts AT TIME ZONE 'Asia/Tokyo')::DATE`)
    expect(await counted(folder, counting({ format: csv({ zone: 'Asia/Tokyo' }) }))).toEqual([[24], 4])
  })
})

describeWithPython('pyarrow', 'partitions that are written', () => {
  const keys = ['a', 'a b/c=d%2F:é€', '..', '_x', 'NULL', '', null]
  const rows = keys.map((k, n) => ({ k, n }))

  test('are read with the same values by DuckDB, pyarrow and a replay, and their files lack the field', async () => {
    const folder = newFolder()
    await write(`${folder}/k={k}/part.parquet`, rows)
    expect(await duck(`SELECT k, n::INT AS n FROM '${folder}/*/*.parquet' ORDER BY n`)).toEqual(rows)
    const script = `import json, sys, pyarrow.dataset as ds; print(json.dumps(ds.dataset(sys.argv[1], partitioning='hive').to_table().sort_by('n').to_pylist()))`
    expect(JSON.parse(python(script, folder))).toEqual(rows)
    expect((await read(folder)).rows.sort((a, b) => a.n - b.n)).toEqual(rows)
    expect(await typesOf(`read_parquet('${folder}/k=a/part.parquet', hive_partitioning = false)`)).toEqual({
      n: 'DOUBLE',
    })
  })

  test("replace another program's files in the partitions of the run, and no others", async () => {
    const [source, lake] = [join(newFolder(), 'in.parquet'), join(newFolder(), 'lake')]
    const query = `SELECT DATE '2024-03-01' + (i % 3)::INTEGER AS day, i FROM range(9) AS r(i)`
    await duck(`COPY (${query}) TO '${lake}' (FORMAT parquet, PARTITION_BY day);
      COPY (FROM (${query}) WHERE i = 1) TO '${source}'`)
    fileWith('day=2024-03-02/notes.txt', '', lake)
    await run(
      source,
      `${lake}/day={day}/part.parquet`,
      (t) =>
        t
          .source('in')
          .map((row: any) => row)
          .to('out'),
      { ifExists: 'replace' },
    )
    expect(readdirSync(`${lake}/day=2024-03-02`)).toEqual(['notes.txt', 'part.parquet'])
    expect(
      await differences(`SELECT day, i FROM '${lake}/*/*.parquet'`, `FROM (${query}) WHERE i % 3 <> 1 OR i = 1`),
    ).toEqual([])
  })
})

test('the spool gives each lane its rows in order, from memory and from its file', () => {
  const spool = new RowSpool(newFolder())
  const lanes = [new Lane(), new Lane(), new Lane()]
  const added: Buffer[][] = [[], [], []]
  for (let n = 0; n < 20_000; n++) {
    const [at, row] = [n % 97 === 0 ? 1 : 0, Buffer.alloc(n % 2000, n)]
    spool.add(lanes[at], row, 0, row.length, 1)
    added[at].push(row)
  }
  for (const [at, lane] of lanes.entries()) {
    const chunks = Array.from(spool.read(lane), ([bytes, count]) => ({ bytes: Buffer.from(bytes), count }))
    expect(Buffer.concat(chunks.map(({ bytes }) => bytes)).equals(Buffer.concat(added[at]))).toBe(true)
    expect(chunks.reduce((sum, { count }) => sum + count, 0)).toBe(added[at].length)
  }
  spool.close()
})
