import { agg, count, hopping, session, tumbling } from 'tidemark'
import { describe, expect, it, vi } from 'vitest'
import { Random } from '../../dev/random.js'
import { Lists } from '../../services/engine/state/lists.js'
import { drive, timed } from './support.js'

const range = (length: number) => Array.from({ length }, (_, index) => index)
const processing = (options: object) => (t: any) =>
  t
    .source('in', { ...timed, grace: 0 })
    .groupBy('k')
    .process('p', options)
    .to('out')

describe('ctx.map and ctx.list', () => {
  const KEYS = [false, true, -1.5, 0, 2, 10, 2n ** 60n, '', '\0', '10', 'a', 'é', '\ud800']
  const TTL = 40

  /** Applies an operation to the context's collections, or to the model's. */
  function apply({ op, at, to, reverse, ttl, ts }: any, ctx: any) {
    const [map, list] = ['map', 'list'].map((kind) => ctx[kind](kind, ttl || kind === 'list' ? { ttl: TTL } : {}))
    const result = {
      set: () => map.set(KEYS[at], { ts }),
      get: () => [map.get(KEYS[at]), map.has(KEYS[at])],
      delete: () => map.delete(KEYS[at]),
      range: () => [...map.entries({ from: KEYS[at], until: KEYS[to], reverse })],
      takeFirst: () => {
        for (const key of map.keys({ reverse })) return [key, map.delete(key)]
      },
      clear: () => (reverse ? map : list).clear(),
      push: () => list.push(ts),
      take: () => (reverse ? list.pop() : list.shift()),
      slice: () => [list.at(at - 6), ...list.values({ from: at % 3, until: to, reverse })],
    }[op as 'set']()
    return { result, sizes: [map.size, list.size] }
  }

  function modelContext() {
    let entries: { at: number; value: unknown; expires: number }[] = []
    let items: { value: number; expires: number }[] = []
    const ordered = (all: any[], reverse?: boolean) => (reverse ? all.toReversed() : all)
    return (now: number) => {
      entries = entries.filter(({ expires }) => expires >= now)
      items = items.filter(({ expires }) => expires >= now)
      const find = (key: unknown) => entries.find(({ at }) => KEYS[at] === key)
      const between = ({ from = KEYS[0], until, reverse }: any) =>
        ordered(
          entries
            .filter(({ at }) => at >= KEYS.indexOf(from) && (until === undefined || at < KEYS.indexOf(until)))
            .sort((a, b) => a.at - b.at),
          reverse,
        )
      const remove = (key: unknown) => {
        const found = find(key)
        entries = entries.filter((entry) => entry !== found)
        return found !== undefined
      }
      return {
        map: (_: string, { ttl = Infinity }) => ({
          get size() {
            return entries.length
          },
          set: (key: any, value: unknown) =>
            void [remove(key), entries.push({ at: KEYS.indexOf(key), value, expires: now + ttl })],
          get: (key: unknown) => find(key)?.value,
          has: (key: unknown) => find(key) !== undefined,
          delete: remove,
          entries: (bounds: object) => between(bounds).map(({ at, value }) => [KEYS[at], value]),
          keys: (bounds: object) => between(bounds).map(({ at }) => KEYS[at]),
          clear: () => void entries.splice(0),
        }),
        list: () => ({
          get size() {
            return items.length
          },
          push: (value: number) => void items.push({ value, expires: now + TTL }),
          pop: () => items.pop()?.value,
          shift: () => items.shift()?.value,
          at: (index: number) => items.at(index)?.value,
          values: ({ from, until, reverse }: any) =>
            ordered(items.slice(from, until), reverse).map(({ value }) => value),
          clear: () => void items.splice(0),
        }),
      }
    }
  }

  it.each([1, 2, 3])('agree with arrays through crashes and expiry, seed %i', async (seed) => {
    const random = new Random(seed)
    const OPS = ['set', 'set', 'set', 'get', 'delete', 'range', 'takeFirst', 'push', 'push', 'push', 'take', 'slice']
    const rows = range(1500).map((index) => ({
      ...{ k: random.pick(['a', 'a\0']), ts: index >> 1, op: random.chance(0.01) ? 'clear' : random.pick(OPS) },
      ...{
        at: random.int(0, KEYS.length - 1),
        to: random.int(0, KEYS.length),
        reverse: random.chance(0.5),
        ttl: random.chance(0.5),
      },
    }))
    const seen = new Map<number, unknown>()
    const { job } = await drive(
      processing({ onRecord: (row: any, ctx: any) => void seen.set(row.id, apply(row, ctx)) }),
    )
    for (let from = 0; from < rows.length; from += 25) {
      await job.input('in').send(rows.slice(from, from + 25).map((row, index) => ({ ...row, id: from + index })))
      if (random.chance(0.3)) await job.crash()
    }
    await job.advanceTo(10_000)
    const models: any = { a: modelContext(), 'a\0': modelContext() }
    expect(rows.map((_, id) => seen.get(id))).toEqual(rows.map((row) => apply(row, models[row.k](row.ts))))
  })

  it("go with the step's time to live, and are shown with their sizes", async () => {
    const onRecord = (row: any, ctx: any) => {
      ctx.emit({ size: ctx.map('m').size })
      for (const index of range(row.count)) ctx.map('m').set(index, 'v')
    }
    const { job, out } = await drive(processing({ ttl: 100, onRecord }))
    await job.input('in').send([
      { k: 'a', ts: 0, count: 2000 },
      { k: 'a', ts: 100, count: 0 },
    ])
    await job.advanceTo(150)
    expect(job.state('p', 'a')).toMatchObject([
      { state: { collections: { m: { size: 2000, first: expect.arrayContaining([[0, 'v']]) } } } },
    ])
    await job.input('in').send({ k: 'a', ts: 201, count: 0 })
    await job.advanceTo(1000)
    expect([out.rows(), job.state('p', 'a')]).toEqual([[{ size: 0 }, { size: 2000 }, { size: 0 }], []])
  })

  it('refuse to be used after their call, or as the other kind', async () => {
    const kept: any[] = []
    const misuses: [RegExp, (ctx: any) => unknown][] = [
      [/kept from an earlier call/, (ctx) => kept.push(ctx.map('m')) && kept[0].set('a', 1)],
      [/"m" is a map, and cannot be a list/, (ctx) => [ctx.map('m'), ctx.list('m')]],
      [/takes text, numbers and booleans as keys, not null/, (ctx) => ctx.map('m').get(null)],
    ]
    for (const [message, misuse] of misuses) {
      const { job } = await drive(processing({ onRecord: (_: unknown, ctx: any) => void misuse(ctx) }))
      await expect(job.input('in').send(range(3).map((ts) => ({ k: 'a', ts })))).rejects.toThrow(message)
    }
  })
})

const WINDOWS = {
  tumbling: [tumbling(10_000)],
  'early tumbling': [tumbling(10_000), { early: true }],
  hopping: [hopping(20_000, 10_000)],
  session: [session(1000)],
  count: [count(6000)],
}

it.each(Object.entries(WINDOWS))('counts and collects many values of one key in a %s window', async (_, window) => {
  const random = new Random(1)
  const rows = range(6000).map((ts) => ({ k: 'a', ts, url: `https://example.com/${random.int(0, 4000)}` }))
  const columns = { urls: (agg as any).countDistinct('url'), all: (agg as any).collect('url'), n: agg.count() }
  const { job, out } = await drive((t) =>
    t
      .source('in', { ...timed, grace: 0 })
      .groupBy('k')
      .window(...window)
      .aggregate('a', columns)
      .to('out'),
  )
  for (let from = 0; from < rows.length; from += 100) {
    await job.input('in').send(rows.slice(from, from + 100))
    if (from % 1700 === 0) await job.crash()
  }
  await job.advanceTo(100_000)
  const all = rows.map(({ url }) => url)
  expect(out.rows().at(-1)).toMatchObject({ urls: new Set(all).size, all, n: 6000 })
  expect(job.state('a', 'a')).toEqual([])
})

it('keeps a value that is larger than any message', async () => {
  const onRecord = (row: any, ctx: any) => {
    ctx.emit({ length: ctx.state?.length ?? 0 })
    ctx.state = row.text ?? ctx.state
  }
  const { job, out } = await drive(processing({ onRecord }))
  await job.input('in').send([
    { k: 'a', ts: 0, text: 'x'.repeat(9 * 2 ** 20) },
    { k: 'a', ts: 1 },
  ])
  await job.crash()
  await job.advanceTo(10)
  expect(out.rows()).toEqual([{ length: 0 }, { length: 9 * 2 ** 20 }])
})

it('stops an antiJoin at the first match', async () => {
  const { job, out } = await drive((t) =>
    t
      .source('left', timed)
      .antiJoin('j', t.source('right', timed), { on: 'k', within: ['-1h', '1h'] })
      .to('out'),
  )
  const walk = vi.spyOn(Lists.prototype, 'walk')
  await job.input('right').send(range(500).map((ts) => ({ k: 'a', ts })))
  await job.input('left').send([...range(500).map((ts) => ({ k: 'a', ts })), { k: 'b', ts: 500 }])
  await job.advanceTo(10 ** 7)
  expect([out.rows(), walk.mock.calls.length]).toEqual([[{ k: 'b', ts: 500 }], 0])
})
