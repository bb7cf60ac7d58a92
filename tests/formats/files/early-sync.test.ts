import { fdatasync, readdirSync, readFileSync, statSync } from 'node:fs'
import { constants } from 'node:os'
import { join } from 'node:path'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { beforeEach, expect, test, vi } from 'vitest'
import { openOutputs, planOutput } from '../../../services/formats/files/output.js'
import { fileWith, newFolder } from './support.js'

vi.mock('node:fs', async (original) => ({ ...(await original<object>()), fdatasync: vi.fn() }))
beforeEach(() => void vi.mocked(fdatasync).mockReset())

const ROWS = 2 ** 17
const MEGABYTE = Buffer.from('{"a":1}\n'.repeat(ROWS))

async function writeMegabytes(path: string, count: number) {
  const outputs = await openOutputs([planOutput({ binding: path })])
  for (let written = 0; written < count; written++) {
    outputs.writers[0].write(MEGABYTE, 0, MEGABYTE.length, ROWS)
    await nextTurn()
  }
  return outputs
}

test('a large file goes to the disk while it is written', async () => {
  vi.mocked(fdatasync).mockImplementation((_, done) => done(null))
  const path = join(newFolder(), 'large.jsonl')
  const outputs = await writeMegabytes(path, 70)
  expect(fdatasync).toHaveBeenCalledTimes(2)
  await outputs.commit()
  expect(statSync(path).size).toBe(70 * MEGABYTE.length)
})

test('an error that the disk tells only once fails the commit, and the earlier file stays', async () => {
  const failure = Object.assign(new Error('EIO'), { syscall: 'fdatasync', errno: -constants.errno.EIO })
  vi.mocked(fdatasync)
    .mockImplementation((_, done) => done(null))
    .mockImplementationOnce((_, done) => done(failure))
  const folder = newFolder()
  const path = fileWith('large.jsonl', 'earlier', folder)
  const outputs = await writeMegabytes(path, 70)
  await expect(outputs.commit()).rejects.toThrow(`Cannot write ${path}: i/o error.`)
  expect(readdirSync(folder)).toEqual(['large.jsonl'])
  expect(readFileSync(path, 'utf8')).toBe('earlier')
})
