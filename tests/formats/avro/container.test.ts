import avsc from 'avsc'
import { BadValueError } from 'tidemark'
import { describe, expect, test } from 'vitest'
import { loadCodec } from '../../../services/formats/avro/compression.js'
import { containerHeader, readBlock, readContainerHeader } from '../../../services/formats/avro/container.js'
import { hex, readContainer, record, writeContainer } from './support.js'

const schema = record({ id: 'int', name: 'string' })
const rows = Array.from({ length: 5 }, (_, id) => ({ id, name: `name ${id}` }))
const blocks = [rows.slice(0, 3), rows.slice(3)]

describe.each(['null', 'deflate', 'snappy', 'zstandard'] as const)('the %s codec', (codec) => {
  test('gives the rows back, from the same bytes on every run', async () => {
    const file = await writeContainer(schema, codec, blocks)
    expect(await readContainer(file)).toEqual(rows)
    expect(await writeContainer(schema, codec, blocks)).toEqual(file)
  })

  test('refuses a file cut anywhere but between blocks', async () => {
    const file = await writeContainer(schema, codec, blocks)
    const readable: number[] = []
    for (let length = 0; length < file.length; length++) {
      await readContainer(file.subarray(0, length)).then(
        (read) => readable.push(read.length),
        (error) => expect(error.message).toContain('cut short'),
      )
    }
    expect(readable).toEqual([0, 3])
  })

  test('meets any damaged byte with a BadValueError or with rows, and a damaged marker with the error', async () => {
    const file = await writeContainer(schema, codec, blocks)
    for (let at = 0; at < file.length; at++) {
      const damaged = Buffer.from(file)
      damaged[at] ^= 0x91
      const outcome = await readContainer(damaged).catch((error) => error)
      if (at >= file.length - 16 || !Array.isArray(outcome)) expect(outcome).toBeInstanceOf(BadValueError)
    }
  })
})

test.each(['deflate', 'snappy', 'zstandard'] as const)('a %s block is not inflated past the limit', async (name) => {
  const { compress, decompress } = await loadCodec(name)
  const bomb = compress(Buffer.alloc(2 ** 26 + 1))
  expect(() => decompress(bomb)).toThrow('larger than 64 MiB')
})

test('a reader given part of a file asks for more, unless the block is too large to wait for', () => {
  const { bytes, sync } = containerHeader(schema, 'null')
  expect(readContainerHeader(bytes.subarray(0, -1), false)).toBeUndefined()
  expect(readBlock(hex('02 04 00'), 0, sync, false)).toBeUndefined()
  expect(() => readBlock(hex('02 feffffff07'), 0, sync, false)).toThrow('larger than 64 MiB')
})

test('another kind of file, or an unknown codec, is refused by name', () => {
  expect(() => readContainerHeader(Buffer.from('id,name\n'), true)).toThrow('not an Avro container file')
  expect(() => readContainerHeader(containerHeader(schema, 'bzip2' as any).bytes, true)).toThrow('"bzip2"')
})

test("avsc's own container streams read our files and write files that we read", async () => {
  const decoder = new avsc.streams.BlockDecoder()
  decoder.end(await writeContainer(schema, 'deflate', blocks))
  expect(await decoder.toArray()).toEqual(rows)
  const encoder = new avsc.streams.BlockEncoder(schema, { codec: 'deflate' })
  for (const row of rows) encoder.write(row)
  expect(await readContainer(Buffer.concat(await encoder.end().toArray()))).toEqual(rows)
})
