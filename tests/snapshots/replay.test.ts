import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import {
  agg,
  debezium,
  type ReplayOptions,
  replay,
  schema,
  session,
  sqlQuery,
  type Topology,
  topology,
  tumbling,
} from 'tidemark'
import { describe, expect, it, vi } from 'vitest'
import { runTidemark } from '../../dev/workers.js'
import { differences } from '../lake/support.js'
import { scratch } from '../stream/support.js'
import { event, LONG, UNCHANGED } from '../tables/debezium-events.js'
import everyState from './every-state.js'
import { comparable, minute, rowsIn, SINKS, scenario, writeRows } from './support.js'

const MIDNIGHT = Date.UTC(2024, 0, 2)
const at = (minutes: number, user = 'a', cents = 1) => ({ ts: MIDNIGHT + minutes * 60_000, user, cents })

const job = (build: (rows: any, t: any) => any, options: object = { time: 'ts' }, name = 'job') =>
  topology(name, (t) => {
    build('key' in options ? t.table('rows', options as any) : t.source('rows', options), t).to('out')
  })
const summing =
  (columns: any = { cents: agg.sum('cents') }) =>
  (rows: any) =>
    rows.groupBy('user').aggregate('spent', columns)
const totals = job(summing())

/** Each call is one night's replay, which goes on from the last. */
function nights() {
  const folder = scratch()
  const state = join(folder, 'state')
  let count = 0
  const night = async (topology: Topology, rows: object[] | string, options: ReplayOptions = {}) => {
    const file = typeof rows === 'string' ? rows : writeRows(join(folder, `rows-${count++}.jsonl`), rows)
    const out = join(folder, 'out.jsonl')
    const fromState = existsSync(join(state, 'manifest.json')) ? state : undefined
    await replay(topology, { in: { rows: file }, out: { out }, fromState, saveState: state, ...options })
    return rowsIn(out)
  }
  const stateFile = () => join(state, JSON.parse(readFileSync(join(state, 'manifest.json'), 'utf8')).files[0].name)
  return { folder, state, night, stateFile }
}

describe('a nightly replay', () => {
  it('gives a session across midnight whole', async () => {
    const { night } = nights()
    const visits = job((rows) =>
      rows
        .groupBy('user')
        .window(session('30m'))
        .aggregate('visits', { n: agg.count() })
        .map(({ user, n }: any) => ({ user, n })),
    )
    expect(await night(visits, [at(-90), at(-10), at(5)], { until: MIDNIGHT })).toEqual([{ user: 'a', n: 1 }])
    expect(await night(visits, [at(5), at(20), at(600, 'b')])).toEqual([{ user: 'a', n: 3 }])
    expect(await night(visits, [], { saveState: undefined })).toEqual([{ user: 'b', n: 1 }])
  })

  it('takes a record from before the cut as bad, unless --from passes over it', async () => {
    const { night, folder } = nights()
    await night(totals, [at(-5)], { until: MIDNIGHT })
    const rows = [at(-5), at(0), at(1)]
    await expect(night(totals, rows)).rejects.toThrow(
      /line 1, field ts: .* is before the snapshot's cut.*--from 2024-01-02T00:00:00.000Z/,
    )
    const rejects = join(folder, 'rejects.jsonl')
    expect(await night(totals, rows, { rejects, saveState: undefined })).toEqual([{ user: 'a', cents: 3 }])
    expect(rowsIn(rejects).map(({ line }) => line)).toEqual([1])
    expect(await night(totals, rows, { from: MIDNIGHT })).toEqual([{ user: 'a', cents: 3 }])
    await expect(night(totals, rows, { until: MIDNIGHT })).rejects.toThrow(
      'already reaches to 2024-01-02T00:01:00.001Z',
    )
  })

  it('leaves no time out, and does not start anew unasked', async () => {
    const { night } = nights()
    const [rows, day] = [[at(-5), at(5), at(1500), at(3000)], 86_400_000]
    await night(totals, rows, { until: MIDNIGHT })
    await expect(night(totals, rows, { from: MIDNIGHT + day })).rejects.toThrow('would be missing from it for good')
    await night(totals, [at(5)])
    expect(await night(totals, rows, { from: MIDNIGHT + 2 * day })).toEqual([{ user: 'a', cents: 4 }])
    await expect(night(totals, rows.slice(0, 1), { fromState: undefined })).rejects.toThrow(
      /holds a snapshot.*add --from-state/,
    )
    expect(await night(totals, rows.slice(0, 1), { fromState: undefined, ifExists: 'replace' })).toEqual([
      { user: 'a', cents: 1 },
    ])
  })

  it('refuses a file with no time that it has read, also if that has grown', async () => {
    const { night, folder } = nights()
    const untimed = job(summing({ last: agg.last('cents') }), {})
    const file = writeRows(join(folder, 'log.jsonl'), [at(0, 'a', 5), at(0, 'a', 6)])
    await night(untimed, file)
    await night(untimed, [])
    expect(await night(untimed, [])).toEqual([{ user: 'a', last: 6 }])
    await expect(night(untimed, file)).rejects.toThrow(`The snapshot already holds ${file}`)
    appendFileSync(file, '{"user":"b"}\n')
    await expect(night(untimed, file)).rejects.toThrow('The snapshot already holds')
    expect(await night(untimed, [at(0, 'a', 2)])).toEqual([{ user: 'a', last: 2 }])
  })

  it('takes rows with no time from a query only if they are said to be new', async () => {
    const { night, folder } = nights()
    vi.stubEnv('TIDEMARK_CONNECTION_NIGHTLY', `sqlite:${join(folder, 'db.sqlite')}`)
    writeFileSync(join(folder, 'db.sqlite'), '')
    const format = sqlQuery({ connection: 'nightly', query: "SELECT 'a' AS user, 5 AS cents" })
    const queried = job(summing(), { format })
    await night(queried, [], { in: {} })
    await expect(night(queried, [], { in: {} })).rejects.toThrow(/could count twice.*--new-rows rows/)
    await expect(night(queried, [at(0)])).rejects.toThrow('could count twice')
    expect(await night(queried, [], { in: {}, newRows: ['rows'] })).toEqual([{ user: 'a', cents: 10 }])
  })

  it('refuses ids as numbers where the snapshot has them as text', async () => {
    const { night } = nights()
    await night(totals, [at(0, '7')])
    await expect(night(totals, [at(1, 7 as never)])).rejects.toThrow('user: is a number, and has been digits as text')
  })

  it("lets a table's rows replace the earlier ones, and sorts all of them each time", async () => {
    const { night } = nights()
    const ranked = job((rows) => rows.map(({ user, cents }: any) => ({ user, cents })).orderBy('-cents'), {
      key: 'user',
    })
    const first = [at(0, 'b', 2), at(0, 'c', 3), at(0, 'a', 9)]
    await night(ranked, first)
    expect((await night(ranked, [at(0, 'a', 1)])).map(({ user }) => user)).toEqual(['c', 'b', 'a'])
    expect((await night(ranked, first)).map(({ user }) => user)).toEqual(['a', 'c', 'b'])
  })

  it("remembers a captured table's large columns and its truncation", async () => {
    const { night } = nights()
    const copy = job((rows) => rows.map(({ id, text }: any) => ({ id, text })), { key: 'id', format: debezium() })
    await night(copy, [
      event('c', 1, { id: 1 }),
      event('t', 2),
      event('c', 3, { id: 2, text: LONG }),
      event('c', 4, { id: 3 }),
    ])
    await night(copy, [])
    expect(await night(copy, [event('u', 5, { id: 2, text: UNCHANGED }), event('d', 6, { id: 3 })])).toEqual([
      { id: 2, text: LONG },
    ])
    expect(await night(copy, [event('t', 7), event('c', 8, { id: 4 })])).toEqual([{ id: 4, text: 'short' }])
  })

  it('gives the same rows on three threads, with state beyond its memory', async () => {
    const folder = scratch()
    const [state, out] = [join(folder, 'state'), join(folder, 'totals.csv')]
    const rows = (from: number) =>
      Array.from({ length: 150_000 }, (_, n) => ({
        ts: from + n,
        customer: `c${(n * 7 + from) % 200_000}`,
        cents: n % 89,
      }))
    const files = [0, 150_000].map((from) => writeRows(join(folder, `${from}.jsonl`), rows(from)))
    const run = (file: string, ...flags: string[]) =>
      runTidemark([
        'replay',
        'dev/spending.ts',
        '--in',
        `orders=${file}`,
        '--out',
        `totals=${out}`,
        '--memory',
        '32m',
        '--save-state',
        state,
        ...flags,
      ])
    await run(files[0], '--threads', '2')
    expect((await run(files[1], '--threads', '3', '--from-state', state)).stderr).toContain(
      `Its state is saved in ${state}, cut at 1970-01-01T00:05:00.000Z`,
    )
    expect(
      await differences(`FROM '${out}'`, `SELECT customer, sum(cents) FROM '${folder}/*.jsonl' GROUP BY ALL`),
    ).toEqual([])
    expect(readdirSync(state).length).toBe(2)
    expect((await runTidemark(['snapshot', 'show', state])).stdout).toMatch(
      /topology "spending".*cut at 1970-01-01T00:05:00Z[\s\S]*spent +results +\d{3},\d{3}/,
    )
  })

  it('carries every kind of state through four cuts', async () => {
    const folder = scratch()
    const { files } = scenario(folder, 500)
    const [state, whole] = [join(folder, 'state'), files(0, 120)]
    const cuts = [0, 17, 18, 61, 100, 120]
    const parts = cuts.slice(1).map((until, at) => files(cuts[at], until))
    await replay(everyState, whole)
    for (const [at, part] of parts.entries()) {
      const saving = at < parts.length - 1 && { saveState: state, until: minute(cuts[at + 1]) }
      await replay(everyState, { ...part, fromState: at > 0 ? state : undefined, ...saving })
    }
    for (const sink of SINKS)
      expect(comparable(parts.flatMap(({ out }) => rowsIn(out[sink]))), sink).toEqual(
        comparable(rowsIn(whole.out[sink])),
      )
  })
})

describe('a snapshot', () => {
  it('stays as it was when a run fails', async () => {
    const { night, state } = nights()
    await night(totals, [at(0)])
    const before = readdirSync(state, { recursive: true })
    await expect(night(totals, [at(1), { ts: 'soon' }])).rejects.toThrow('line 2')
    expect(readdirSync(state, { recursive: true })).toEqual(before)
    expect(await night(totals, [at(1)])).toEqual([{ user: 'a', cents: 2 }])
  })

  it('is refused by name when it is damaged, foreign or newer', async () => {
    const { night, state, stateFile, folder } = nights()
    await night(totals, [at(0)])
    await expect(night(job(summing(), { time: 'ts' }, 'other'), [], { saveState: undefined })).rejects.toThrow(
      `The snapshot in ${state} is of topology "job", and this is "other".`,
    )
    await expect(night(job(summing(), { time: 'ts' }, 'other'), [], { fromState: undefined })).rejects.toThrow(
      'holds a snapshot of topology "job"',
    )
    await expect(night(totals, [], { saveState: folder })).rejects.toThrow('Give the snapshot a folder of its own.')
    mkdirSync(join(folder, 'empty'))
    await expect(night(totals, [], { fromState: join(folder, 'empty') })).rejects.toThrow('There is no snapshot in')

    const file = stateFile()
    writeFileSync(file, readFileSync(file).reverse())
    await expect(night(totals, [])).rejects.toThrow(/is damaged: state-.*\/00000.bin does not match its checksum/)
    rmSync(file)
    await expect(night(totals, [])).rejects.toThrow(/00000.bin is missing/)
    const manifest = readFileSync(join(state, 'manifest.json'), 'utf8')
    const edited = (from: RegExp, to: string) => {
      writeFileSync(join(state, 'manifest.json'), manifest.replace(from, to))
      return night(totals, [])
    }
    await expect(edited(/"cut": \d/, '"cut": 2')).rejects.toThrow('its manifest.json does not match its checksum')
    await expect(edited(/"format": 1/, '"format": 2')).rejects.toThrow(
      'has format 2, and this release of Tidemark reads up to 1',
    )
  })

  it('is loaded into an edited topology by the rules of an upgrade', async () => {
    const { night } = nights()
    await night(job(summing({ n: agg.count(), cents: agg.sum('cents') })), [at(0, 'a', 5)])
    expect(await night(totals, [at(1, 'a', 2)])).toEqual([{ user: 'a', cents: 7 }])
    const wider = job(summing({ cents: agg.sum('cents'), most: agg.max('cents') }))
    await expect(night(wider, [at(2)])).rejects.toThrow(/column "most" is new.*add --drop-state spent/)
    expect(await night(wider, [at(2)], { dropState: ['spent'] })).toEqual([{ user: 'a', cents: 1, most: 1 }])

    const counts = job((rows) => rows.groupBy().window(tumbling('10m')).aggregate('counts', { n: agg.count() }))
    const windows = await night(counts, [at(3), at(11), at(12)], { dropState: ['spent'], saveState: undefined })
    expect(windows.map(({ n }) => n)).toEqual([2])
  })

  it("gives a process's state the schema of the day, through several edits", async () => {
    const { night } = nights()
    const counting = (...more: object[]) =>
      job((rows) =>
        rows.groupBy('user').process('seen', {
          state: schema({ type: 'record', name: 'Seen', fields: [{ name: 'n', type: 'int' }, ...more] as any }),
          onRecord(_row: unknown, ctx: any) {
            ctx.emit({ ...ctx.state })
            ctx.state = { ...ctx.state, n: (ctx.state?.n ?? 0) + 1 }
          },
        }),
      )
    const [unit, size] = [
      { name: 'label', type: 'string', default: 'none' },
      { name: 'weight', type: 'int', default: 4 },
    ]
    await night(counting(), [at(0, 'a'), at(0, 'b')])
    await night(counting(unit), [at(1, 'a')])
    expect(await night(counting(unit, size), [at(2, 'a'), at(3, 'b')])).toMatchObject([
      { n: 2, label: 'none', weight: 4 },
      { n: 1, label: 'none', weight: 4 },
    ])
  })

  it('takes a count that has outgrown its int to a long, and changes no field whose type has stayed', async () => {
    const { night } = nights()
    const keeping = (type: string, name: object) =>
      job((rows) =>
        rows.groupBy('user').process('seen', {
          state: schema({
            type: 'record',
            name: 'Seen',
            fields: [
              { name: 'n', type },
              { ...name, type: { type: 'array', items: ['null', type] } },
              { name: 'share', type: 'float' },
            ] as any,
          }),
          onRecord(_row: unknown, ctx: any) {
            ctx.emit({ ...ctx.state, kinds: [typeof ctx.state?.n, typeof ctx.state?.recent?.[1]] })
            ctx.state = { n: 3e9, last: [null, 7], share: 0.1 }
          },
        }),
      )
    await night(keeping('int', { name: 'last' }), [at(0)])
    expect(await night(keeping('long', { name: 'recent', aliases: ['last'] }), [at(1)])).toEqual([
      { n: 3e9, recent: [null, 7], share: 0.1, kinds: ['bigint', 'bigint'] },
    ])
  })
})
