import { afterEach, expect, it, vi } from 'vitest'
import type { LmdbDisk } from '../../services/store/lmdb-disk.js'
import { WriteBehind } from '../../services/store/write-behind.js'

afterEach(() => vi.useRealTimers())

it('holds checkpoints back when the disk is slower than they are, though each is far below the limit', async () => {
  vi.useFakeTimers()
  const stuck = { write: () => new Promise(() => {}) } as unknown as LmdbDisk
  const behind = new WriteBehind(stuck, (bytes) => bytes >= 100_000, expect.unreachable)
  let accepted = 0
  for (let offset = 0; offset < 200 && accepted === offset; offset++) {
    const mark = { changelogId: 'id', offset, writtenAt: Date.now() }
    void behind.add([{ key: `key ${offset}`, value: Buffer.alloc(10_000) }], mark).then(() => accepted++)
    await vi.advanceTimersByTimeAsync(1000)
    behind.writeDue()
  }
  expect(accepted).toBeGreaterThan(5)
  expect(accepted).toBeLessThan(20)
})
