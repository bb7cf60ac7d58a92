import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { Decimal } from 'tidemark'
import { afterAll } from 'vitest'
import { ByteWriter } from '../../../services/engine/bytes/writer.js'
import { planInput, readSplit } from '../../../services/formats/files/input.js'
import { createEncoder, openOutputs, planOutput } from '../../../services/formats/files/output.js'

const root = mkdtempSync(join(tmpdir(), 'tidemark-files-'))
afterAll(() => rmSync(root, { recursive: true, force: true }))

export const newFolder = () => mkdtempSync(join(root, 'case-'))

export function fileWith(name: string, content: string | Uint8Array, folder = root) {
  const path = join(folder, name)
  mkdirSync(dirname(path), { recursive: true })
  rmSync(path, { force: true })
  writeFileSync(path, content)
  return path
}

export const record = (name: string, fields: Record<string, any>): any => ({
  type: 'record',
  name,
  fields: Object.entries(fields).map(([field, type]) => ({ name: field, type })),
})

export const MILLIS = { type: 'long', logicalType: 'timestamp-millis' }
export const Trade = record('Trade', { symbol: 'string', ts: MILLIS, price: 'double', size: 'int' })

export const Everything = record('Everything', {
  id: 'long',
  at: MILLIS,
  micros: { type: 'long', logicalType: 'timestamp-micros' },
  day: { type: 'int', logicalType: 'date' },
  cost: { type: 'bytes', logicalType: 'decimal', precision: 9, scale: 2 },
  ratio: 'float',
  size: ['null', 'double'],
  ok: 'boolean',
  note: ['null', 'string'],
  side: { type: 'enum', name: 'Side', symbols: ['BUY', 'SELL'] },
  raw: 'bytes',
  tags: { type: 'array', items: 'string' },
  counts: { type: 'map', values: 'long' },
  inner: ['null', record('Inner', { code: 'string' })],
})

export const EVERYTHING = [
  [9007199254740993n, '5.84', 1e-7, ' =1+1, "x" <&>\r\n€ ', ['one'], { code: '007' }],
  [-4503599627370497n, '-0.01', null, null, [], null],
  [0n, '1.28', Number.NEGATIVE_INFINITY, '', ['', 'b'], { code: '0E68' }],
].map(([id, cost, size, note, tags, inner], index) => ({
  id,
  at: 1709559000123 - index * 1e12,
  micros: 1709559000123456,
  day: index - 1,
  cost: Decimal.from(cost as string),
  ratio: Math.fround(0.1),
  size,
  ok: index === 1,
  note,
  side: 'SELL',
  raw: Buffer.from([251, index]),
  tags,
  counts: index === 0 ? { a: 9007199254740993n } : {},
  inner,
}))

export function collector() {
  const seen = { rows: [] as any[], bad: [] as any[], positions: [] as number[], bytes: 0 }
  const receiver = {
    row(row, position) {
      seen.rows.push(row)
      seen.positions.push(position)
    },
    bad(problem) {
      seen.bad.push(problem)
      seen.positions.push(problem.position)
    },
    progress(bytes) {
      seen.bytes += bytes
    },
  }
  return { seen, receiver }
}

/** Reads an input as threads would, each split from a copy of its plan. */
export async function read(binding: string | undefined, request: any = {}, options: any = {}) {
  const plan = await planInput({ binding, ...request })
  const { seen, receiver } = collector()
  for (const split of plan.splits) await readSplit(structuredClone(split), receiver, options)
  return { ...seen, plan }
}

/** The rows of a file that must have no bad ones. */
export async function rowsOf(name: string, content: string | Uint8Array, request: any = {}) {
  const { rows, bad } = await read(fileWith(name, content), request)
  if (bad.length > 0) throw new Error(bad[0].message)
  return rows
}

/** Writes as threads would, with two encoders that take turns. */
export async function write(binding: any, rows: any[], request: any = {}) {
  const plan = planOutput({ binding, ...request })
  const encoders = [await createEncoder(structuredClone(plan)), await createEncoder(structuredClone(plan))]
  const outputs = await openOutputs([plan])
  try {
    const out = new ByteWriter(1)
    for (const [index, row] of rows.entries()) {
      encoders[index % 2](row, out)
      if (index % 3 < 2 && index < rows.length - 1) continue
      outputs.writers[0].write(out.bytes, 0, out.length, (index % 3) + 1)
      out.length = 0
    }
    await outputs.commit()
  } finally {
    await outputs.abort()
  }
  return binding
}

export async function written(name: string, rows: any[], request: any = {}) {
  return readFileSync(await write(join(root, name), rows, request), 'utf8')
}
