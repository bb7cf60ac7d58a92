import { execFileSync } from 'node:child_process'
import { readFileSync, symlinkSync } from 'node:fs'
import { writeFile } from 'node:fs/promises'
import { join, relative } from 'node:path'
import { gzipSync } from 'node:zlib'
import fc from 'fast-check'
import { csv, tsv } from 'tidemark'
import { describe, expect, test } from 'vitest'
import { locate, planInput, readSplit } from '../../../services/formats/files/input.js'
import { fileWith, newFolder, read, record, rowsOf, write } from './support.js'

describe('bindings', () => {
  const folder = join(newFolder(), 'data (copy) [2]')
  fileWith('part-10.csv', 'n\n10\n', folder)
  fileWith('part-2.csv', 'N;x\n2;\n', folder)
  fileWith('sub/part-1.jsonl.gz', gzipSync('\n{"n":1}\n'), folder)
  fileWith('_SUCCESS', '', folder)
  fileWith('.hidden.csv', 'x', folder)
  symlinkSync(folder, join(folder, 'sub/loop'))
  const schema = record('R', { n: 'int' })

  test('a folder is all its data files, in natural order, each in its own format', async () => {
    const { rows, positions, plan } = await read(folder, { schema })
    expect(rows).toEqual([{ n: 2 }, { n: 10 }, { n: 1 }])
    const places = await Promise.all(positions.map((position) => locate(plan, position)))
    expect(places.map((place) => relative(folder, place))).toEqual([
      'part-2.csv, line 2',
      'part-10.csv, line 2',
      'sub/part-1.jsonl.gz, line 2',
    ])
  })

  test.each([
    ['*.csv', [2, 10]],
    ['**/part-1*', [10, 1]],
    ['part-{2,3}.csv', [2]],
  ])('the pattern %s', async (pattern, numbers) => {
    expect((await read(join(folder, pattern), { schema })).rows.map(({ n }) => n)).toEqual(numbers)
  })

  test('what names no data is an error', async () => {
    await expect(read(join(folder, '*.xml'))).rejects.toThrow(/No file matches/)
    await expect(read(join(folder, 'none.csv'))).rejects.toThrow(/no such file/)
    await expect(read(newFolder())).rejects.toThrow(/holds no files/)
    await expect(rowsOf('a.dat', 'a\n1')).rejects.toThrow(/does not tell its format/)
    await expect(rowsOf('a.csv.gz', gzipSync('a\n1\n').subarray(0, -6))).rejects.toThrow(
      /Cannot read .*a.csv.gz: unexpected end/,
    )
  })

  test('a known extension wins over the declared format, whose options stay', async () => {
    expect(await rowsOf('a.JSONL', '{"a":1}', { format: csv() })).toEqual([{ a: 1 }])
    expect(await rowsOf('a.csv', 'a,b\nNA,1', { format: tsv({ nulls: ['NA'] }) })).toEqual([{ a: null, b: '1' }])
    expect(await rowsOf('a.dat', 'a\n1', { format: csv() })).toEqual([{ a: '1' }])
    expect(await rowsOf('a.json', 'a\n1', { formatName: 'csv' })).toEqual([{ a: '1' }])
    expect((await planInput({ binding: '-' })).files[0].format.kind).toBe('jsonLines')
  })

  test('a pipe is read once, and its rows still have lines', async () => {
    const pipe = join(newFolder(), 'pipe.csv')
    execFileSync('mkfifo', [pipe])
    const [{ rows, positions, plan }] = await Promise.all([
      read(pipe, { splitBytes: 1 }),
      writeFile(pipe, 'a\n"1\n"\n2\n'),
    ])
    expect([rows, plan.bytes]).toEqual([[{ a: '1\n' }, { a: '2' }], null])
    expect(await locate(plan, positions[1])).toBe(`${pipe}, line 4`)
  })

  test('reading waits for the receiver, whose errors come out unchanged', async () => {
    const { splits } = await planInput({ binding: fileWith('a.csv', `a\n${'123456789\n'.repeat(100_000)}`) })
    const stop = new RangeError('stop')
    let rows = 0
    const receiver = { row: () => rows++, bad() {}, progress: () => (rows > 0 ? Promise.reject(stop) : undefined) }
    await expect(readSplit(splits[0], receiver)).rejects.toBe(stop)
    expect(rows).toBeLessThan(30_000)
  })
})

describe('JSON', () => {
  test('an array is what JSON.parse gives, wherever its chunks end', async () => {
    const tricky = fc.constantFrom('"', '\\', '\\"]', '},{', 'é\n')
    const rows = fc.array(
      fc.dictionary(fc.oneof(fc.string(), tricky), fc.oneof(tricky, fc.integer(), fc.array(fc.record({ a: tricky }))), {
        maxKeys: 3,
      }),
      { minLength: 5 },
    )
    await fc.assert(
      fc.asyncProperty(rows, fc.nat(2), fc.nat(40), async (given, indent, spare) => {
        const text = JSON.stringify(given, null, indent)
        const longest = Math.max(...given.map((row) => Buffer.byteLength(JSON.stringify([row], null, indent))))
        expect(await rowsOf('a.json', text, { format: csv({ maxRowBytes: longest + spare }) })).toEqual(
          JSON.parse(text),
        )
      }),
      { seed: 5, numRuns: 100 },
    )
  })

  test('a .json file may also hold objects one after another, and longs are exact', async () => {
    expect(await rowsOf('a.json', '\ufeff{\n"a": 9007199254740993\n}\n{"a":2}')).toEqual([
      { a: 9007199254740993n },
      { a: 2 },
    ])
  })

  test('an array where lines were expected names the format for it', async () => {
    await expect(rowsOf('a.jsonl', '[\n{"a":1}]')).rejects.toThrow(/line 1.*the format is json/)
  })

  test.each(['\n', '\r\n', '\r'])('lines that end in %j are read whole, whatever their length', async (ending) => {
    const rows = Array.from({ length: 400 }, (_, n) => ({ n, text: 'é'.repeat(n % 50 === 7 ? 70_000 : n * 3) }))
    expect(await rowsOf('a.jsonl', rows.map((row) => JSON.stringify(row)).join(ending))).toEqual(rows)
  })

  describe.each([
    ['whole', 'a.jsonl', (text: string) => text, {}],
    ['in splits', 'a.jsonl', (text: string) => text, { splitBytes: 5 }],
    ['as a stream', 'a.jsonl.gz', gzipSync, {}],
  ])('read %s', (_, name, packed, request) => {
    const outcomeOf = async (lines: string[], ending: string) => {
      const { rows, bad } = await read(fileWith(name, packed(lines.join(ending))), request)
      return [rows, bad.map(({ line, raw }) => [line, raw])]
    }

    test.each(['\n', '\r\n'])('a CR within a line that ends in %j parts no rows', async (ending) => {
      const lines = ['{"a":{"b":1}\r}', '{"a":"x\ry"}', '\r', '{"a":[\r{"b":2}\r],\r"c":3}', '{bad', '{"a":4}']
      expect(await outcomeOf(lines, ending)).toEqual([
        [{ a: { b: 1 } }, { a: [{ b: 2 }], c: 3 }, { a: 4 }],
        [
          [2, '{"a":"x\ry"}'],
          [5, '{bad'],
        ],
      ])
    })

    test('a bad row among lines that end in CR has its line, and takes no other with it', async () => {
      expect(await outcomeOf(['{"a":1} ', '', '{"a":2}', '{"a":', '{"a":3}\n'], '\r')).toEqual([
        [{ a: 1 }, { a: 2 }, { a: 3 }],
        [[4, '{"a":']],
      ])
    })
  })

  test('a bad row has its line and field, and reading goes on', async () => {
    const schema = record('R', { n: 'int' })
    const lines = await read(
      fileWith('a.jsonl', '\ufeff{"n":1}\r\n \r\n{"n":"x"}\r\n{"n":\n{"n":2}'),
      { schema },
      { wanted: [] },
    )
    expect(lines.rows).toHaveLength(2)
    expect(lines.bad.map(({ line, column, raw }) => [line, column, raw])).toEqual([
      [3, 'n', '{"n":"x"}'],
      [4, null, '{"n":'],
    ])
    const array = await read(fileWith('a.json', '[7,\n{"n":1.5},{"n":2}]'), { schema })
    expect([array.rows, array.bad.map(({ line }) => line)]).toEqual([[{ n: 2 }], [1, 2]])
  })

  test.each([
    ['[{"a":1},\n{"a":', /line 2: the file is cut short/],
    ['[{"a":1}', /cut short/],
    ['[{"a":1} {"a":2}]', /where a comma or \] should be/],
    ['[{"a":1},]', /where an object should be/],
    ['', /is empty/],
  ])('%j ends the reading', (text, message) => expect(rowsOf('a.json', text)).rejects.toThrow(message))
})

describe('Avro container files', () => {
  const Wide = record('R', { side: { type: 'enum', name: 'Side', symbols: ['A', 'B'] } })
  const sides = () =>
    write(join(newFolder(), 'a.avro'), [{ side: 'A' }, { side: 'B' }, { side: 'A' }], { schema: Wide })

  test("a record that the reader's schema cannot hold is a bad row, and its block goes on", async () => {
    const { rows, bad } = await read(await sides(), {
      schema: record('R', { side: { type: 'enum', name: 'Side', symbols: ['A'] } }),
    })
    expect(rows).toHaveLength(2)
    expect(bad).toMatchObject([{ message: expect.stringMatching(/a.avro, record 2, field side/), raw: '{"side":"B"}' }])
  })

  test('a damaged file, and an output with no schema, are errors', async () => {
    await expect(rowsOf('a.avro', readFileSync(await sides()).subarray(0, -1))).rejects.toThrow(/a.avro is cut short/)
    await expect(rowsOf('a.avro', 'a,b\n')).rejects.toThrow(/not an Avro container file/)
    await expect(write(join(newFolder(), 'a.avro'), [])).rejects.toThrow(/needs a schema/)
  })
})
