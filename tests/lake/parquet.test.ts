import { execFileSync } from 'node:child_process'
import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { isDeepStrictEqual } from 'node:util'
import fc from 'fast-check'
import { readRleBitPackedHybrid } from 'hyparquet/src/encoding.js'
import { parquetMetadata } from 'hyparquet/src/metadata.js'
import { ByteWriter as LibraryWriter } from 'hyparquet-writer/src/bytewriter.js'
import { writeRleBitPackedHybrid } from 'hyparquet-writer/src/encoding.js'
import { agg, Decimal, parquet, schema, TidemarkError } from 'tidemark'
import { describe, expect, test } from 'vitest'
import { HybridReader } from '../../services/formats/files/parquet/fast-pages.js'
import { RowGroups } from '../../services/formats/files/parquet/row-groups.js'
import { Folder, jsonLinesOf } from '../batch/support.js'
import { EVERYTHING, Everything, fileWith, newFolder, read, record, Trade, write } from '../formats/files/support.js'
import { decimal, lines, rowsLike, timestamp } from '../values/support.js'
import { describeWithPython, differences, duck, python, run, typesOf } from './support.js'

const at = (name: string) => join(newFolder(), name)
const rowsIn = (path: string) => jsonLinesOf(readFileSync(path, 'utf8'))

async function written(query: string, options = '', path = at('in.parquet')) {
  await duck(`COPY (${query}) TO '${path}' (FORMAT parquet${options && `, ${options}`})`)
  return path
}

const EVERY_TYPE = `
  SELECT i AS id, i % 2 = 0 AS bool, (i % 256 - 128)::TINYINT AS i8, -i::SMALLINT AS i16, (i * 7)::INTEGER AS i32,
    9223372036854775807 - i AS i64, (i % 256)::UTINYINT AS u8, (65535 - i)::USMALLINT AS u16, (4294967295 - i % 3)::UINTEGER AS u32,
    (18446744073709551615 - i)::UBIGINT AS u64, (i / 3)::FLOAT AS float, [i / 3, 'nan', '-inf'][i % 3 + 1]::DOUBLE AS double,
    (i / 10)::DECIMAL(4, 1) AS d4, (-i / 1000)::DECIMAL(18, 3) AS d18, ('1234567890123456789012345678.' || i)::DECIMAL(38, 10) AS d38,
    'é😀' || i AS text, ('\\xFF\\x00' || i)::BLOB AS blob, md5(i::TEXT)::UUID AS uuid, ('{"a": ' || i || '.10}')::JSON AS json,
    ['a', 'b'][i % 2 + 1]::ENUM('a', 'b') AS enum, DATE '1969-12-25' + i::INTEGER AS date, TIME '23:00:00.000001' + to_seconds(i) AS time,
    TIMESTAMP '9999-12-31 00:00:00.000001' - to_days(i::INTEGER) AS micros, (TIMESTAMP '2024-03-01' + to_seconds(i))::TIMESTAMP_S AS seconds,
    TIMESTAMP_MS '2024-03-01 01:02:03.456' AS millis, make_timestamp_ns(1709296205123456789 + i) AS nanos,
    TIMESTAMPTZ '2024-03-01 12:00:00.5+02' AS instant, 'infinity'::TIMESTAMP AS never, to_months(1) + to_days(i::INTEGER) + to_milliseconds(5) AS interval,
    range(i % 4) AS list, [[i], NULL, []] AS lists, [1, 2, 3]::INTEGER[3] AS array, {a: i, b: {c: [DATE '2024-01-01', NULL]}} AS struct,
    [{k: i::DECIMAL(9, 2)}, NULL] AS structs, MAP {'z': i, 'a': NULL} AS map, MAP {i: 'x', -1: NULL} AS by_number,
    union_value(n := i)::UNION(n BIGINT, s TEXT) AS either, {a: i}::VARIANT AS variant, 'POINT(1 2)'::GEOMETRY AS place
  FROM range(5000) AS r(i) UNION ALL BY NAME SELECT -1 AS id, [0, 0, NULL]::INTEGER[3] AS array`

const ARROW_EQUAL = `
import sys, pyarrow.parquet as pq
for original, copy in zip(sys.argv[1::2], sys.argv[2::2]):
    a, b = pq.read_table(original), pq.read_table(copy)
    assert a.column_names == b.column_names
    for name in a.column_names:
        # NaN equals nothing, so such a column is compared as text.
        if a.field(name) != b.field(name) or not (a[name].equals(b[name]) or repr(a[name].to_pylist()) == repr(b[name].to_pylist())):
            print(original, name, a.field(name), b.field(name))`

async function expectEqualCopy(original: string, copy: string) {
  expect(await typesOf(`'${copy}'`)).toEqual(await typesOf(`'${original}'`))
  expect(await differences(`FROM '${original}'`, `FROM '${copy}'`)).toEqual([])
}

describeWithPython('pyarrow', 'a copy with no schema is equal to DuckDB and to pyarrow', () => {
  test.each(['COMPRESSION snappy', 'COMPRESSION zstd, PARQUET_VERSION v2, ROW_GROUP_SIZE 2048'])(
    'of every type of DuckDB, with %s',
    async (options) => {
      const [original, copy] = [await written(EVERY_TYPE, options), at('copy.parquet')]
      await run(original, copy, (t) =>
        t
          .source('in')
          .filter(() => true)
          .to('out'),
      )
      await expectEqualCopy(original, copy)
      expect(python(ARROW_EQUAL, original, copy)).toBe('')
    },
  )

  test('of every type of pyarrow, in each codec and encoding', async () => {
    const folder = newFolder()
    execFileSync('python3', ['tests/lake/arrow_files.py', folder])
    const codecs = ['snappy', 'zstd', 'gzip', 'brotli', 'lz4', 'none'] as const
    const pairs: string[] = []
    for (const [index, name] of readdirSync(folder).entries()) {
      const [original, copy] = [join(folder, name), at('copy.parquet')]
      await run(original, copy, (t) => t.source('in').to('out', { format: parquet({ codec: codecs[index] }) }))
      await expectEqualCopy(original, copy)
      pairs.push(original, copy)
    }
    expect(pairs).toHaveLength(12)
    expect(python(ARROW_EQUAL, ...pairs)).toBe('')
  })
})

test('values come out exactly, and times as times', async () => {
  const out = at('out.jsonl')
  await run(
    await written(`SELECT 9007199254740993 AS id, 7::BIGINT AS n, 0.10::DECIMAL(20, 2) AS cost, DATE '2024-03-01' AS day,
      make_timestamp_ns(1709296205123456789) AS nanos, [{t: TIMESTAMPTZ '2024-03-01 12:00:00+02'}] AS stops, MAP {1: 'a'} AS map`),
    out,
  )
  expect(readFileSync(out, 'utf8')).toBe(
    '{"id":9007199254740993,"n":7,"cost":0.10,"day":"2024-03-01","nanos":"2024-03-01T12:30:05.123456789","stops":[{"t":"2024-03-01T10:00:00.000000Z"}],"map":[{"key":1,"value":"a"}]}\n',
  )
})

describe('with a schema', () => {
  test('rows come back as they were, and DuckDB sees its types', async () => {
    const path = await write(at('rows.parquet'), EVERYTHING, { schema: Everything })
    expect((await read(path, { schema: Everything })).rows).toEqual(EVERYTHING)
    expect(Object.values(await typesOf(`'${path}'`)).join('; ')).toBe(
      'BIGINT; TIMESTAMP WITH TIME ZONE; TIMESTAMP WITH TIME ZONE; DATE; DECIMAL(9,2); FLOAT; DOUBLE; BOOLEAN; VARCHAR; VARCHAR; BLOB; VARCHAR[]; MAP(VARCHAR, BIGINT); STRUCT(code VARCHAR)',
    )
  })

  test('a union and a recursive record are kept as JSON', async () => {
    const Node = record('Node', { value: ['int', 'string'], next: ['null', 'Node'] })
    const rows = [{ value: 1, next: { value: 'a', next: null } }]
    const path = await write(at('rows.parquet'), rows, { schema: Node })
    expect(await duck(`FROM '${path}'`)).toEqual([{ value: '1', next: '{"value":"a","next":null}' }])
    expect((await read(path, { schema: Node })).rows).toEqual(rows)
  })

  test('columns are found in any spelling and converted, and a row that does not fit is bad', async () => {
    const path = await written(`FROM (VALUES
      ('A'::BLOB, TIMESTAMP '2024-03-01 00:00:00.001', 1.10::DECIMAL(9, 2), 5::BIGINT),
      ('B'::BLOB, TIMESTAMP '2024-03-01 00:00:00.0015', 2, 6), ('C'::BLOB, NULL, 3, 7),
      ('D'::BLOB, TIMESTAMP '2024-03-01', 4, 3000000000), ('\\xFF'::BLOB, TIMESTAMP '2024-03-01', 5, 1)) AS v("SYMBOL", "Ts", price, size)`)
    const { rows, bad } = await read(path, { schema: Trade })
    expect(rows).toEqual([{ symbol: 'A', ts: Date.UTC(2024, 2, 1) + 1, price: 1.1, size: 5 }])
    expect(bad.map(({ message }) => message.slice(path.length))).toEqual([
      expect.stringMatching(/^, record 2, column Ts: .*truncateTimes/),
      ', record 3, column Ts: is null, and the schema wants timestamp-millis',
      `, record 4, column size: "3000000000" does not fit the schema's int`,
      ', record 5, column SYMBOL: is not valid UTF-8',
    ])
    await expect(read(path, { schema: record('R', { qty: 'int' }) })).rejects.toThrow(/has no column qty. Its columns/)
  })

  test('text and counts become times and decimals, and a local time takes the stated zone', async () => {
    const path = await written(
      `SELECT '2024-03-01 12:00' AS a, 1709294400000 AS b, TIMESTAMP '2024-03-01 13:00' AS c, 1.5::DOUBLE AS d`,
    )
    const [millis, format] = [timestamp('millis'), parquet({ zone: 'Europe/Paris' })]
    const { rows } = await read(path, {
      format,
      schema: record('R', { a: millis, b: millis, c: millis, d: decimal(4, 2) }),
    })
    const noon = Date.UTC(2024, 2, 1, 12)
    expect(rows).toEqual([{ a: noon - 3_600_000, b: noon, c: noon, d: Decimal.from('1.50') }])
    expect((await read(path, { format })).rows[0].c).toBe(noon * 1000)
  })
})

describe('with no schema, a column', () => {
  test('has the type of all its values, however late they come', async () => {
    const rows = Array.from({ length: 100_001 }, (_, n) => ({ n, late: null, price: 1, mixed: 1 }))
    const last = { n: 0, late: { tags: ['a'] }, price: 0.5, mixed: 'a', more: true }
    const out = at('out.parquet')
    await run(fileWith('rows.jsonl', rows.map((row) => lines(row)).join('') + lines(last), newFolder()), out)
    expect(await typesOf(`'${out}'`)).toEqual({
      n: 'BIGINT',
      late: 'STRUCT(tags VARCHAR[])',
      price: 'DOUBLE',
      mixed: 'JSON',
      more: 'BOOLEAN',
    })
    expect(await duck(`FROM '${out}' OFFSET 100001`)).toEqual([{ ...last, n: '0', mixed: '"a"' }])
  })

  test('that a function hands on keeps its kind, unless its values belie that', async () => {
    const path =
      await written(`SELECT TIMESTAMP '2024-03-01' AS kept, TIMESTAMP '2024-03-01' AS changed, DATE '2024-03-01' AS day,
      2::DOUBLE AS price, 100::TINYINT AS small, 1.50::DECIMAL(3, 2) AS cost, MAP {'a': 1} AS map, NULL::DATE AS never`)
    const out = at('out.parquet')
    const change = (row: any) => ({ ...row, changed: row.changed / 1000, small: row.small * 9, made: new Date(0) })
    await run(path, out, (t) => t.source('in').map(change).to('out'))
    expect(Object.values(await typesOf(`'${out}'`)).join('; ')).toBe(
      'TIMESTAMP; BIGINT; DATE; DOUBLE; BIGINT; DECIMAL(38,2); MAP(VARCHAR, BIGINT); DATE; TIMESTAMP WITH TIME ZONE',
    )
  })

  test('of sums is wider than what was summed', async () => {
    const path = await written('SELECT 1::TINYINT AS k, 100::TINYINT AS n, 9.9::DECIMAL(2, 1) AS d FROM range(50)')
    const out = at('out.parquet')
    const sums = { n: agg.sum('n'), d: agg.sum('d'), most: agg.max('d') }
    await run(path, out, (t) => t.source('in').groupBy('k').aggregate('sums', sums).to('out'))
    expect(await duck(`FROM '${out}'`)).toEqual([{ k: 1, n: '5000', d: '495.0', most: '9.9' }])
  })

  test('is widened over files that differ, and is null in those that lack it', async () => {
    const folder = newFolder()
    await written(`SELECT 1::TINYINT AS n, TIMESTAMP_MS '2024-03-01' AS t`, '', join(folder, 'a.parquet'))
    await written(
      `SELECT 70000 AS n, TIMESTAMP '2024-03-02 00:00:00.000001' AS t, 'x' AS added`,
      '',
      join(folder, 'b.parquet'),
    )
    const out = at('out.parquet')
    await run(folder, out)
    expect(await differences(`FROM read_parquet('${folder}/*', union_by_name = true)`, `FROM '${out}'`)).toEqual([])
  })

  test('of any nesting comes back as it was', async () => {
    const optional = <T>(of: fc.Arbitrary<T>) => fc.option(of, { freq: 3 })
    const inner = fc.record(
      { xs: optional(fc.array(optional(fc.array(optional(fc.integer()))))), s: optional(fc.string()) },
      { noNullPrototype: true },
    )
    const row = fc.record({ a: optional(fc.array(optional(inner))), b: optional(inner) }, { noNullPrototype: true })
    const rows = fc.sample(row, { seed: 19, numRuns: 500 })
    const [path, back] = [await write(at('rows.parquet'), rows), at('back.json')]
    expect((await read(path)).rows).toEqual(rows)
    await duck(`COPY (FROM '${path}') TO '${back}'`)
    expect(rowsIn(back)).toEqual(rows)
  })
})

const TRADES = `SELECT 'S' || i % 7 AS symbol, TIMESTAMPTZ '2024-03-01' + to_seconds(i) AS ts, (i % 1000 / 8)::DOUBLE AS price,
  (i % 9)::INTEGER AS size, md5(i::TEXT) AS note FROM range(40960) AS r(i)`

/** Overwrites the chunks that the condition picks, so that a replay fails if it reads one. */
async function spoil(path: string, where: string) {
  const bytes = readFileSync(path)
  const chunks = await duck(`SELECT coalesce(dictionary_page_offset, data_page_offset)::INT AS start,
    total_compressed_size::INT AS size FROM parquet_metadata('${path}') WHERE ${where}`)
  for (const { start, size } of chunks) bytes.fill(0xff, start, start + size)
  writeFileSync(path, bytes)
}

test('columns that the plan does not use, and row groups outside the slice, are not read', async () => {
  const path = await written(TRADES, 'ROW_GROUP_SIZE 2048')
  const [from, until] = [4000, 6144].map((seconds) => Date.UTC(2024, 2, 1) + seconds * 1000)
  const expected = await duck(`SELECT symbol, sum(size)::INT AS size FROM '${path}'
    WHERE epoch_ms(ts) >= ${from} AND epoch_ms(ts) < ${until} GROUP BY ALL ORDER BY symbol`)
  await spoil(path, `path_in_schema IN ('note', 'price') OR row_group_id NOT IN (1, 2)`)
  const out = at('out.jsonl')
  const sizes = (t: any) =>
    t
      .source('in', { time: 'ts' })
      .groupBy('symbol')
      .aggregate('sizes', { size: agg.sum('size') })
      .to('out')
  const { sources } = await run(path, out, sizes, { from, until })
  expect(rowsIn(out)).toEqual(expected)
  expect(sources[0]).toMatchObject({ read: 2144, outside: 40960 - 2144 })
  await expect(run(path, out, sizes)).rejects.toThrow(/Cannot read .* as Parquet/)
})

test('row groups are shared among threads, and the output has the same bytes', async () => {
  const folder = new Folder({
    'copy.ts': `import { topology } from 'tidemark'\nexport default topology('copy', (t) => t.source('in').to('out'))`,
  })
  const path = await written(TRADES, 'ROW_GROUP_SIZE 2048', folder.at('in.parquet'))
  expect((await read(path, { splitBytes: 100_000 })).plan.splits.length).toBeGreaterThan(5)
  for (const threads of [1, 3])
    await folder.output(`replay ./copy.ts --in in=in.parquet --out out=${threads}.parquet --threads ${threads}`)
  expect(readFileSync(folder.at('3.parquet')).equals(readFileSync(folder.at('1.parquet')))).toBe(true)
  await expectEqualCopy(path, folder.at('3.parquet'))
})

test.each(['snappy', 'uncompressed', 'zstd, PARQUET_VERSION v2'])(
  'rows that are kept do not change when their buffers are used again, with %s',
  async (compression) => {
    // Each row group has dictionaries of its own. The columns from `own` on have none.
    const rowsFrom = (first: number) => `SELECT i AS id, encode('b' || i // 500) AS word, 'w' || i // 500 AS text,
      (i // 500)::INTEGER AS int, i // 500 + 0.5::DOUBLE AS double, if(i % 3 = 0, NULL, i // 500) AS sparse,
      [encode('l' || i // 500)] AS list, encode('o' || i) AS own, i::INTEGER * 3 AS ints FROM range(${first}, ${first + 25_000}) AS r(i)`
    const options = `ROW_GROUP_SIZE 10240, COMPRESSION ${compression}`
    const files = [await written(rowsFrom(0), options), await written(rowsFrom(25_000), options)]
    const kept: unknown[] = []
    const keep = (t: any) =>
      t
        .source('in')
        .filter((row: unknown) => kept.push(row) < 0)
        .to('out')
    // Two replays at once must not share their buffers either.
    await Promise.all(files.map((file) => run([file], at('none.jsonl'), keep)))
    await run(files, at('none.jsonl'), keep)
    const rowOf = (id: number) => {
      const n = Math.floor(id / 500)
      const [word, list, own] = [Buffer.from(`b${n}`), [Buffer.from(`l${n}`)], Buffer.from(`o${id}`)]
      return {
        id,
        word,
        text: `w${n}`,
        int: n,
        double: n + 0.5,
        sparse: id % 3 === 0 ? null : n,
        list,
        own,
        ints: id * 3,
      }
    }
    expect(kept).toHaveLength(100_000)
    expect(kept.filter((row: any) => !isDeepStrictEqual(row, rowOf(row.id))).slice(0, 3)).toEqual([])
    expect(new Set(kept.map((row: any) => row.id)).size).toBe(50_000)
  },
)

test('a row group that is parsed alone is what the library finds in the whole footer', async () => {
  const bytes = readFileSync(
    await written(
      "SELECT i, {a: 'x' || i} AS s FROM range(40000) AS r(i)",
      "ROW_GROUP_SIZE 2048, KV_METADATA {k: 'v'}",
    ),
  )
  const { row_groups, schema, key_value_metadata } = parquetMetadata(bytes)
  const groups = new RowGroups(bytes.subarray(-8 - bytes.readUInt32LE(bytes.length - 8)))
  expect(groups.count).toBe(20)
  expect(row_groups.map((_, group) => groups.at(group))).toEqual(row_groups)
  expect(groups.metadata()).toMatchObject({ schema, key_value_metadata })
  expect(groups.rowsBefore.at(-1)).toBe(40_000)
})

test('negative zero keeps its sign among zeros', async () => {
  const rows = Array.from({ length: 100 }, (_, n) => ({ x: n % 2 ? -0 : 0 }))
  const path = await write(at('rows.parquet'), rows, { schema: record('R', { x: 'double' }) })
  expect(await duck(`SELECT count(*)::INT AS n FROM '${path}' WHERE signbit(x)`)).toEqual([{ n: 50 }])
})

test('an empty result keeps its columns', async () => {
  const [path, out] = [await written(`${TRADES} LIMIT 0`), at('out.parquet')]
  await run(path, out)
  await expectEqualCopy(path, out)
  await run(path, out, (t) => t.source('in', schema(Trade)).to('out', rowsLike({ symbol: 'string' })))
  expect(await typesOf(`'${out}'`)).toEqual({ symbol: 'VARCHAR' })
})

test('a damaged file is refused by name, whichever byte it is', async () => {
  const bytes = readFileSync(await written(`SELECT i, [i] AS list, 'a' || i % 2 AS text FROM range(20) AS r(i)`))
  for (const [content, reason] of [
    ['', 'it is empty'],
    ['a,b\n1,2\n', 'no footer'],
    [bytes.subarray(0, -9), 'cut short'],
  ])
    await expect(read(fileWith('bad.parquet', content))).rejects.toThrow(reason as string)
  for (let place = 0; place < bytes.length; place++) {
    const path = fileWith('bad.parquet', bytes.with(place, bytes[place] ^ 0x5b))
    const error = await read(path).then(
      () => undefined,
      (failure) => failure,
    )
    if (error)
      expect([place, error instanceof TidemarkError && error.message]).toEqual([place, expect.stringContaining(path)])
  }
})

test("the fast path reads runs and packed bits as the library's plain reader does, in slices of any size", () => {
  const runs = fc.array(fc.tuple(fc.nat(2 ** 24 - 1), fc.oneof(fc.constant(1), fc.integer({ min: 1, max: 40 }))), {
    minLength: 1,
  })
  const check = (width: number, given: [number, number][], slice: number) => {
    const values = given.flatMap(([value, times]) => Array(times).fill(value % 2 ** width))
    const out = new LibraryWriter()
    writeRleBitPackedHybrid(out, values, width)
    const plain = new Int32Array(values.length)
    readRleBitPackedHybrid({ view: new DataView(out.getBuffer()), offset: 0 }, width, plain, out.offset)
    const [reader, fast] = [new HybridReader(out.getBytes(), width), new Int32Array(values.length)]
    for (let at = 0; at < fast.length; at += slice) reader.read(fast.subarray(at), Math.min(slice, fast.length - at))
    expect([[...fast], [...plain]]).toEqual([values, values])
  }
  fc.assert(fc.property(fc.integer({ min: 0, max: 23 }), runs, fc.integer({ min: 1, max: 50 }), check), {
    seed: 19,
    numRuns: 500,
  })
})

test('a function that changes bytes in place changes only its own row of a dictionary', async () => {
  const original = await written("SELECT 'a'::BLOB AS flat, ['a'::BLOB] AS listed FROM range(100)")
  const encodings = await duck(`SELECT DISTINCT encodings FROM parquet_metadata('${original}')`)
  expect(encodings).toEqual([{ encodings: expect.stringContaining('DICTIONARY') }])
  const out = at('out.jsonl')
  await run(original, out, (t) =>
    t
      .source('in')
      .map(({ flat, listed }: any) => ({ flat: ++flat[0], listed: ++listed[0][0] }))
      .to('out'),
  )
  expect(rowsIn(out)).toEqual(Array(100).fill({ flat: 98, listed: 98 }))
})
