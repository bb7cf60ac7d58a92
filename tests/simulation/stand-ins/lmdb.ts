/** In place of lmdb: transactions that take simulated time, on maps. A real file names each map, so deleting the folder loses it. */
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'

export type Entries = Map<string, Buffer>

/** By the number in their file. */
export const stores: Entries[] = []

const MAGIC = Buffer.from('dec0efbe', 'hex')
const text = (key: Buffer) => key.toString('latin1')
const binary = (key: string) => Buffer.from(key, 'latin1')

export function entriesIn(folder: string): Entries {
  const file = join(folder, 'data.mdb')
  if (!existsSync(file)) {
    const page = Buffer.concat([MAGIC], 8192)
    page.writeInt32LE(stores.push(new Map()) - 1, MAGIC.length)
    writeFileSync(file, page)
  }
  return stores[readFileSync(file).readInt32LE(MAGIC.length)]
}

export function open({ path }: { path: string }) {
  const entries = entriesIn(path)
  const putSync = (key: Buffer, value: Buffer) => void entries.set(text(key), Buffer.from(value))
  const removeSync = (key: Buffer) => void entries.delete(text(key))
  let batched: (() => void)[] | undefined
  const commit = (writes: (() => void)[]) =>
    new Promise<void>((resolve) =>
      setTimeout(() => {
        for (const write of writes) write()
        resolve()
      }, Math.random() * 20),
    )
  const later = (write: () => void) => batched?.push(write) ?? commit([write])
  const keysFrom = ({
    start,
    reverse = false,
    limit = Infinity,
  }: {
    start: Buffer
    reverse?: boolean
    limit?: number
  }) => {
    const from = text(start)
    const keys = [...entries.keys()].filter((key) => (reverse ? key <= from : key >= from)).sort()
    return (reverse ? keys.reverse() : keys).slice(0, limit)
  }
  return {
    getStats: () => ({ lastPageNumber: 1, pageSize: 4096, entryCount: entries.size }),
    getBinary: (key: Buffer) => entries.get(text(key)) && Buffer.from(entries.get(text(key))!),
    getKeys: (range: Parameters<typeof keysFrom>[0]) => keysFrom(range).map(binary),
    getRange: (range: Parameters<typeof keysFrom>[0]) =>
      keysFrom(range).map((key) => ({ key: binary(key), value: entries.get(key)! })),
    put: (key: Buffer, value: Buffer) => later(() => putSync(key, value)),
    remove: (key: Buffer) => later(() => removeSync(key)),
    batch(fill: () => void) {
      const writes: (() => void)[] = []
      batched = writes
      fill()
      batched = undefined
      return commit(writes)
    },
    transactionSync: <T>(work: () => T) => work(),
    putSync,
    removeSync,
    close: async () => {},
  }
}
