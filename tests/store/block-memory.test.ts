import { expect, it } from 'vitest'
import { Random } from '../../dev/random.js'
import { copyBlock, releaseBlock } from '../../services/engine/runs/block-memory.js'
import { BLOCK_BYTES } from '../../services/engine/runs/entry-buffer.js'
import { createCache } from '../../services/store/cache.js'
import { CachedStore } from '../../services/store/cached-store.js'
import { type DiskChange, MemoryDisk } from '../../services/store/disk.js'
import type { LmdbDisk } from '../../services/store/lmdb-disk.js'
import { WriteBehind } from '../../services/store/write-behind.js'

const bytesOf = (number: number) => Buffer.alloc(BLOCK_BYTES, `${number},`)
const blocksOf = (store: CachedStore) => store.blocks('step', 'waiting')

/** Writes over all the memory that has been let go of. */
function scribble() {
  for (const block of Array.from({ length: 40 }, () => copyBlock(bytesOf(-1)))) releaseBlock(block)
}

it.each([1, 2, 3])(
  "uses a block's memory again only once no task, look-up or write can read it (seed %i)",
  async (seed) => {
    const random = new Random(seed)
    const disk = new MemoryDisk()
    const writes: (() => void)[] = []
    const slowDisk = {
      get: (key: string) => disk.get(key),
      write: (changes: DiskChange[]) =>
        new Promise<void>((done) =>
          writes.push(() => {
            for (const { key, value } of changes)
              expect(value?.equals(bytesOf(Number(key.split('\0')[2])))).not.toBe(false)
            disk.write(changes)
            done()
          }),
        ),
    }
    const behind = new WriteBehind(slowDisk as unknown as LmdbDisk, () => false, expect.unreachable)
    const store = new CachedStore(createCache(1), behind)
    const held = new Set<number>()
    let confirmed: number[] = []
    let inFlight: { changes: DiskChange[]; held: number[] } | undefined
    let justDeleted: [number, Buffer] | undefined
    const memories = new Set<ArrayBufferLike>()
    let added = 0

    for (let step = 0; step < 400; step++) {
      const choice = random.int(0, 19)
      if (choice < 7 && held.size < 8) {
        const block = copyBlock(bytesOf(added))
        memories.add(block.buffer)
        blocksOf(store).add(String(added), block)
        held.add(added++)
      } else if (choice < 14 && held.size > 0) {
        const number = random.pick([...held])
        justDeleted = [number, blocksOf(store).get(String(number))]
        blocksOf(store).delete(String(number))
        held.delete(number)
      } else if (choice < 18 && inFlight === undefined) {
        justDeleted = undefined
        inFlight = { changes: store.flush(), held: [...held] }
      } else if (choice < 18 && inFlight !== undefined) {
        await behind.add(inFlight.changes, { changelogId: 'id', offset: step, writtenAt: 0 })
        store.written(inFlight.changes)
        confirmed = inFlight.held
        inFlight = undefined
      } else if (choice === 18) void behind.flush()
      else writes.shift()?.()
      await Promise.resolve()

      scribble()
      const lookUp = new CachedStore(createCache(1), behind)
      const wrong = (from: CachedStore, numbers: Iterable<number>) =>
        [...numbers].filter((number) => !blocksOf(from).peek(String(number)).equals(bytesOf(number)))
      expect([wrong(store, held), wrong(lookUp, confirmed)]).toEqual([[], []])
      if (justDeleted) expect(justDeleted[1].equals(bytesOf(justDeleted[0]))).toBe(true)
    }
    expect(memories.size).toBeLessThan(added * 0.75)
  },
)
