import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { describe, expect, it, onTestFinished } from 'vitest'
import { Random } from '../../dev/random.js'
import { BulkLoad } from '../../services/store/bulk-load.js'
import { createCache } from '../../services/store/cache.js'
import { CachedStore } from '../../services/store/cached-store.js'
import { DamagedDiskError, type DiskChange, MemoryDisk } from '../../services/store/disk.js'
import { checkedValue, diskKey, hashOf } from '../../services/store/disk-format.js'
import { LmdbDisk } from '../../services/store/lmdb-disk.js'
import { StateDirectory } from '../../services/store/state-directory.js'
import { WriteBehind } from '../../services/store/write-behind.js'

const MARK = { changelogId: 'log', offset: 1, writtenAt: 1 }

function scratch(): string {
  const folder = mkdtempSync(join(tmpdir(), 'tidemark-test-'))
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }))
  return folder
}

function open(folder: string): LmdbDisk {
  const disk = new LmdbDisk(folder)
  onTestFinished(() => disk.close())
  return disk
}

/** Keys of every kind: long ones, ones that start alike, and pairs with one hash. */
const KEYS = (() => {
  const byHash = new Map<number, string>()
  const colliding: string[] = []
  for (let number = 0; colliding.length < 6; number++) {
    const key = `${(Math.imul(number, 2654435761) >>> 0).toString(36)}-${number % 97}`
    const hash = hashOf(Buffer.from(key), 0, key.length)
    if (byHash.has(hash)) colliding.push(key, byHash.get(hash)!)
    byHash.set(hash, key)
  }
  const long = 'é'.repeat(3000)
  return [
    ...colliding,
    '',
    '\0',
    'a',
    'a\0',
    '😀',
    `${long}1`,
    `${long}2`,
    ...Array.from({ length: 600 }, (_, n) => `k${n}`),
  ]
})()

function randomChanges(random: Random, count: number, model: Map<string, string>): DiskChange[] {
  return random.list(count, (index) => {
    const key = random.pick(random.chance(0.2) ? KEYS.slice(0, 13) : KEYS)
    const value = random.chance(0.25) ? null : `${index} `.repeat(random.pick([0, 1, 1, 1, 5, 3000]))
    if (value === null) model.delete(key)
    else model.set(key, value)
    return { key, value: value === null ? null : Buffer.from(value) }
  })
}

function addAll(bulk: BulkLoad, changes: readonly DiskChange[]): BulkLoad {
  for (const { key, value } of changes) {
    const bytes = Buffer.concat([Buffer.from(`.${key}`), value ?? Buffer.alloc(0)])
    const keyEnd = 1 + Buffer.byteLength(key)
    bulk.add(bytes, 1, keyEnd, value === null ? null : bytes, keyEnd, bytes.length)
  }
  return bulk
}

const contentsOf = (disk: LmdbDisk) =>
  new Map(KEYS.flatMap((key) => [disk.get(key)].flatMap((value) => (value ? [[key, String(value)] as const] : []))))

describe('a bulk load', () => {
  it("gives each key's last value, in the order of the bytes, whether or not it spilled", () => {
    for (const count of [0, 50, 5000]) {
      const model = new Map<string, string>()
      const entries = [...addAll(new BulkLoad(scratch()), randomChanges(new Random(count), count, model)).sorted()]
      expect(entries.every(([key], at) => at === 0 || entries[at - 1][0].compare(key) < 0)).toBe(true)
      const kept = entries.flatMap(([key, value]) =>
        value ? [[key.toString('hex'), String(checkedValue(value))]] : [],
      )
      const expected = [...model].map(([key, value]) => [diskKey(Buffer.from(key)).toString('hex'), value])
      expect(Object.fromEntries(kept)).toEqual(Object.fromEntries(expected))
    }
  })

  it('keeps few of the versions of a busy key', () => {
    const folder = scratch()
    const bulk = new BulkLoad(folder)
    for (let version = 0; version < 200; version++)
      addAll(bulk, [{ key: 'busy', value: Buffer.alloc(100_000, version) }])
    expect(readdirSync(folder).map((file) => statSync(join(folder, file)).size < 9e6)).toEqual([true])
    expect([...bulk.sorted()].map(([, value]) => value![0])).toEqual([199])
  })
})

describe('a disk', () => {
  it('agrees with a Map through loads, writes and reopening', async () => {
    const [folder, random, model] = [scratch(), new Random(1), new Map<string, string>()]
    for (let offset = 1; offset <= 8; offset++) {
      const disk = new LmdbDisk(folder)
      expect(disk.readMark()?.offset).toBe(offset === 1 ? undefined : offset - 1)
      const changes = randomChanges(random, 1500, model)
      if (offset % 2 === 0) await disk.write(changes, { ...MARK, offset })
      else await disk.load(addAll(disk.startLoad(), changes), { ...MARK, offset }, async () => {})
      expect(contentsOf(disk)).toEqual(model)
      await disk.close()
    }
  })

  async function damaged(damage: (file: string) => void): Promise<string> {
    const folder = scratch()
    const disk = new LmdbDisk(folder)
    await disk.write(
      KEYS.map((key) => ({ key, value: Buffer.from(`<${key.slice(0, 9)}>`) })),
      MARK,
    )
    await disk.close()
    damage(join(folder, 'data.mdb'))
    return folder
  }

  const flipping = (wanted: Buffer, at: number) => (file: string) => {
    const bytes = readFileSync(file)
    for (let start = bytes.indexOf(wanted); start >= 0; start = bytes.indexOf(wanted, start + 1))
      bytes[start + at] ^= 0x80
    writeFileSync(file, bytes)
  }

  it.each<[string, (file: string) => void, RegExp]>([
    ['is cut short', (file) => truncateSync(file, 12_288), /MDB_CORRUPTED/],
    ['is empty', (file) => truncateSync(file), /no valid header/],
    ["is not lmdb's", (file) => writeFileSync(file, 'x'.repeat(50_000)), /no valid header/],
    ['has a bit of a value flipped', flipping(Buffer.from('<k77>'), 2), /checksum/],
    ['has the first bit of a key flipped', flipping(diskKey(Buffer.from('k177')), 0), /keys are damaged/],
    ['has the last byte of a key changed', flipping(diskKey(Buffer.from('k177')), 7), /keys are damaged/],
  ])('whose file %s gives an error, and no wrong answer', async (_, damage, message) => {
    const folder = await damaged(damage)
    const readAll = () => {
      const disk = open(folder)
      disk.readMark()
      for (const key of KEYS) expect(String(disk.get(key))).toBe(String(Buffer.from(`<${key.slice(0, 9)}>`)))
    }
    expect(readAll).toThrow(message)
    expect(readAll).toThrow(DamagedDiskError)
  })

  it('is given up once three processes in a row have died on it before writing', async () => {
    const folder = await damaged(() => {})
    for (let attempt = 0; attempt < 2; attempt++) open(folder)
    await open(folder).write([], MARK)
    for (let attempt = 0; attempt < 3; attempt++) open(folder)
    expect(() => open(folder)).toThrow(/the last 3 processes that opened it died/)
  })
})

describe('the store', () => {
  it.each([1, 5000, 1e9])('agrees with a Map over lmdb with a cache of %i bytes, and after a crash', async (bytes) => {
    const random = new Random(bytes)
    const disk = open(scratch())
    const changelog = new MemoryDisk()
    const behind = new WriteBehind(disk, (held) => held >= 4000, expect.unreachable)
    const store = new CachedStore(createCache(bytes), behind)
    const table = store.table<number[]>('step', 'part')
    const blocks = store.blocks('step', 'blocks')
    const keys = [...KEYS.slice(0, 30), '\ud800', '\udc00']
    const [model, blockIds] = [new Map<string, number[]>(), [] as number[]]
    const flush = () => {
      const changes = store.flush()
      changelog.write(changes)
      store.written(changes)
      return behind.add(changes, MARK)
    }

    for (let step = 0; step < 3000; step++) {
      const key = random.pick(keys)
      const action = random.pick(['get', 'get', 'append', 'append', 'replace', 'delete', 'add', 'take'])
      if (action === 'get') expect(table.get(key)).toEqual(model.get(key))
      if (action === 'append' || action === 'replace') {
        const list = (action === 'append' && table.get(key)) || []
        list.push(step)
        table.put(key, list)
        model.set(key, [...((action === 'append' && model.get(key)) || []), step])
      }
      if (action === 'delete') table.delete(key)
      if (action === 'delete') model.delete(key)
      if (action === 'add') blocks.add(String(step), Buffer.from(String(blockIds[blockIds.push(step) - 1])))
      for (const id of action === 'take' ? blockIds.splice(random.int(0, blockIds.length), 1) : []) {
        expect(String(blocks.get(String(id)))).toBe(String(id))
        blocks.delete(String(id))
      }
      if (random.chance(0.05)) await flush()
    }
    await flush()
    await behind.flush()

    expect([...changelog.entries.keys()].filter((key) => key.startsWith('step\0blocks'))).toHaveLength(blockIds.length)
    for (const source of [disk, changelog]) {
      const restored = new CachedStore(createCache(bytes), source).table('step', 'part')
      expect(keys.map((key) => restored.get(key))).toEqual(keys.map((key) => model.get(key)))
    }
  })
})

describe('a state directory', () => {
  it('gives each worker a folder of its own, and the next one the first that is free, with its id', () => {
    const root = scratch()
    const [first, second] = [0, 1].map(() => StateDirectory.claim(root, 'app'))
    expect([first.folder, second.folder]).toEqual([0, 1].map((number) => join(root, 'app', `worker-${number}`)))
    expect(second.id).not.toBe(first.id)
    first.release()
    const third = StateDirectory.claim(root, 'app')
    expect([third.folder, third.id]).toEqual([first.folder, first.id])
    for (const directory of [second, third]) directory.release()
  })

  it('is refused by name if it cannot be written', () => {
    const file = join(scratch(), 'file')
    writeFileSync(file, '')
    expect(() => StateDirectory.claim(file, 'app')).toThrow(`Cannot keep state in ${file}`)
  })
})
