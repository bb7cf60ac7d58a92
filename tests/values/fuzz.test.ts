/** Damaged files. A reader may refuse one with a message, and otherwise accounts for all of it, however it is split. */
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import fc from 'fast-check'
import { avroFile, TidemarkError } from 'tidemark'
import { expect, onTestFinished, test, vi } from 'vitest'
import { AvroDecoder } from '../../services/formats/avro/codec.js'
import { parseSchema } from '../../services/formats/avro/parse.js'
import { planInput, readSplit } from '../../services/formats/files/input.js'
import { jsonRowReader } from '../../services/formats/json/read.js'
import { EVERYTHING, Everything, fileWith, newFolder, write } from '../formats/files/support.js'
import { avroLong, record } from './support.js'

/** More, or others, for a longer run: `FUZZ_RUNS=50000 FUZZ_SEED=2`. */
const RUNS = Number(process.env.FUZZ_RUNS ?? 300)
const SEED = Number(process.env.FUZZ_SEED ?? 1)
const ROWS = [...EVERYTHING, ...EVERYTHING, ...EVERYTHING]

const pieces = fc.oneof(
  fc
    .constantFrom(...'",;\t\n\r\\{}[]:#\0 -', '\r\n', '""', ',,,', '\n\n', '\ufeff', '1e999', 'null', 'sep=;\n')
    .map((text) => Buffer.from(text)),
  fc.uint8Array({ maxLength: 3 }).map((bytes) => Buffer.from(bytes)),
  fc.constant(Buffer.from('feffffffffffffff7f', 'hex')),
)
const damages = fc.array(
  fc.tuple(
    fc.constantFrom('insert', 'overwrite', 'overwrite', 'delete', 'repeat', 'cut'),
    fc.noBias(fc.nat(99_999)),
    fc.nat(200),
    pieces,
  ),
  { minLength: 1, maxLength: 4 },
)

function damaged(whole: Buffer, changes: [string, number, number, Buffer][]): Buffer {
  return changes.reduce((bytes, [kind, place, length, piece]) => {
    const at = Math.floor((place / 100_000) * bytes.length)
    const resume = {
      insert: at,
      overwrite: at + piece.length,
      delete: at + length,
      repeat: Math.max(0, at - length),
      cut: bytes.length,
    }[kind]
    return Buffer.concat([
      bytes.subarray(0, at),
      /insert|overwrite/.test(kind) ? piece : Buffer.alloc(0),
      bytes.subarray(resume),
    ])
  }, whole)
}

const linesIn = (text: string) => text.split(/\r\n?|\n/).length
const linesOfFile = (bytes: Buffer) =>
  linesIn(bytes.toString('latin1')) - Number(bytes.length === 0 || /[\r\n]$/.test(bytes.toString('latin1')))

/** Undefined if the file is refused. */
async function outcome(binding: string, request: object) {
  const seen = { rows: [] as unknown[], bad: [] as string[], lines: 0 }
  let rawOf: ((position: number) => string) | undefined
  try {
    for (const split of (await planInput({ binding, ...request })).splits) {
      await readSplit(split, {
        takeRaw: (given) => (rawOf = given),
        row(row, position) {
          seen.rows.push(row)
          seen.lines += linesIn(rawOf?.(position) ?? '')
        },
        bad({ message, raw }) {
          expect(message).toMatch(/, (line|record) \d+/)
          seen.bad.push(message)
          seen.lines += linesIn(raw)
        },
        passedOver: (_, lines) => (seen.lines += lines),
      })
    }
  } catch (error) {
    if (!(error instanceof TidemarkError)) throw error
    expect(error.message).toContain(binding)
    return undefined
  }
  return seen
}

test.each(['csv', 'tsv', 'jsonl', 'json', 'avro', 'deflate.avro'])(
  'damaged %s is refused with its place, or accounted for',
  async (extension) => {
    const format = extension === 'avro' ? avroFile({ codec: 'null' }) : undefined
    const whole = readFileSync(
      await write(join(newFolder(), `whole.${extension}`), ROWS, { schema: Everything, format }),
    )
    const counts = { read: 0, refused: 0 }
    await fc.assert(
      fc.asyncProperty(damages, fc.boolean(), async (changes, typed) => {
        const bytes = damaged(whole, changes)
        const path = fileWith(`damaged.${extension}`, bytes)
        const request = { schema: typed ? Everything : undefined }
        const seen = await outcome(path, request)
        expect(await outcome(path, { ...request, splitBytes: 150 })).toEqual(seen)
        counts[seen ? 'read' : 'refused']++
        if (seen === undefined) return
        if (/sv$|jsonl/.test(extension)) {
          // A quote that is never closed takes the empty lines at the end with it.
          const isOpen = seen.bad.at(-1)?.includes('never closed')
          expect(seen.lines).toBe(
            linesOfFile(isOpen ? Buffer.from(bytes.toString('latin1').replace(/[\r\n]+$/, ''), 'latin1') : bytes),
          )
        } else if (
          extension === 'json' &&
          seen.bad.length === 0 &&
          bytes.toString().trimStart().startsWith('[') &&
          !/\]\s*[[{]/.test(bytes.toString())
        )
          expect(seen.rows).toHaveLength(JSON.parse(bytes.toString()).length)
        else if (extension.endsWith('avro')) expect([0, ROWS.length]).toContain(seen.rows.length + seen.bad.length)
      }),
      { seed: SEED, numRuns: RUNS },
    )
    expect(counts.read).toBeGreaterThan(0)
  },
  3_600_000,
)

test('a record of millions of tiny values is refused before they are built', () => {
  const Many = record('Many', { all: { type: 'array', items: { type: 'map', values: 'int' } } })
  const avroOf = (count: number) => Buffer.concat([avroLong(count), Buffer.alloc(count + 1)])
  const decoder = new AvroDecoder(parseSchema(Many))
  const parse = vi.spyOn(JSON, 'parse')
  onTestFinished(() => parse.mockRestore())
  expect(() => decoder.decode(avroOf(5_000_000))).toThrow('more than 1000000 values')
  for (let again = 0; again < 3; again++) expect(decoder.decode(avroOf(400_000)).all).toHaveLength(400_000)
  for (const read of [jsonRowReader(undefined), jsonRowReader(parseSchema(Many))]) {
    expect(() => read(`{"all":[${'{},'.repeat(5_000_000)}{}]}`)).toThrow('more than 1000000 values')
    expect(() => read('['.repeat(10_000_000))).toThrow('nested more than 100')
  }
  expect(parse).not.toHaveBeenCalled()
  expect(jsonRowReader(undefined)(JSON.stringify({ text: '"[,'.repeat(1_000_000) })).text).toHaveLength(3_000_000)
})
