import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import avsc from 'avsc'
import { type ReplayOptions, replay, schema, topology } from 'tidemark'
import { fileWith, newFolder, record } from '../formats/files/support.js'

export { fileWith, newFolder, record }

export const rowsLike = (fields: Record<string, any>, name = 'Row') => schema<any, any>(record(name, fields))
export const timestamp = (unit: string) => ({ type: 'long', logicalType: `timestamp-${unit}` })
export const decimal = (precision: number, scale: number) => ({
  type: 'bytes',
  logicalType: 'decimal',
  precision,
  scale,
})
export const lines = (...rows: unknown[]) => rows.map((row) => `${JSON.stringify(row)}\n`).join('')

type Define = (t: any) => void

/** Replays files, each named after its source, into the sink `out`. */
export async function replayed(
  define: Define,
  files: Record<string, string | Uint8Array>,
  options: ReplayOptions & { into?: string } = {},
) {
  const folder = newFolder()
  const inputs: Record<string, string[]> = {}
  for (const [name, content] of Object.entries(files)) {
    const [source] = name.split('.')
    inputs[source] = [...(inputs[source] ?? []), fileWith(name, content, folder)]
  }
  const path = join(folder, options.into ?? 'result.jsonl')
  const report = await replay(topology('case', define), { in: inputs, out: { out: path }, ...options })
  return { report, path, text: options.out ? '' : readFileSync(path, 'utf8') }
}

export async function resultOf(...given: Parameters<typeof replayed>): Promise<any[]> {
  const { text } = await replayed(...given)
  return text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line))
}

export const copying =
  (from?: any, to?: any, options?: object): Define =>
  (t) => {
    const rows = from ? t.source('in', from, options) : t.source('in', options)
    return to ? rows.to('out', to) : rows.to('out')
  }

export const avroLong = (value: bigint | number): Buffer => {
  const bytes: number[] = []
  let rest = (BigInt(value) << 1n) ^ (BigInt(value) >> 63n)
  for (; rest > 127n; rest >>= 7n) bytes.push(Number(rest & 127n) | 128)
  return Buffer.from([...bytes, Number(rest)])
}

/** A container file of records that are already encoded, so that its schema may be one that avsc refuses. */
export function container(writer: unknown, ...records: Buffer[]): Buffer {
  const sync = Buffer.alloc(16, 7)
  const header = avsc.Type.forSchema({ type: 'map', values: 'string' }).toBuffer({
    'avro.schema': JSON.stringify(writer),
  })
  const data = Buffer.concat(records)
  return Buffer.concat([
    Buffer.from('Obj\x01'),
    header,
    sync,
    avroLong(records.length),
    avroLong(data.length),
    data,
    sync,
  ])
}
