import { expect, it } from 'vitest'
import { ByteWriter } from '../../services/engine/bytes/writer.js'

function use(out: ByteWriter, bytes: number): void {
  const load = Buffer.alloc(bytes, bytes % 251)
  out.append(load)
  expect(out.bytes.subarray(0, out.length).equals(load)).toBe(true)
  out.reuse(64)
}

it('keeps its memory while small loads take turns with large ones', () => {
  const out = new ByteWriter(64)
  use(out, 100_000)
  const { bytes } = out
  for (let turn = 0; turn < 10; turn++) for (const size of [10, 0, 500, 90_000]) use(out, size)
  expect(out.bytes).toBe(bytes)
})

it('gives its memory back once its loads stay small, and can grow again', () => {
  const out = new ByteWriter(64)
  use(out, 100_000)
  for (let turn = 0; turn < 10; turn++) use(out, 500)
  expect(out.bytes.length).toBe(1000)
  for (let turn = 0; turn < 10; turn++) use(out, 0)
  expect(out.bytes.length).toBe(64)
  use(out, 100_000)
})
