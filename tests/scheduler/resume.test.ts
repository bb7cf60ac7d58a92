/** A crash leaves the history as it was after one of the run's writes. These go on from each such point. */
import { join } from 'node:path'
import { workflow } from 'tidemark'
import { describe, expect, test } from 'vitest'
import { connectTo } from '../../services/formats/sql/connection.js'
import type { StepContext } from '../../services/scheduler/builder/types.js'
import type { StoredStep } from '../../services/scheduler/run/journal.js'
import { HandOver } from '../../services/scheduler/run/scope.js'
import { STOP_GRACE } from '../../services/scheduler/steps/timeout.js'
import { eventually, folderWith, ManualClock, runHere } from './support.js'

const afterCrash = (steps: StoredStep[]) =>
  steps.map((step): StoredStep => (step.status === 'running' ? { ...step, status: 'interrupted' } : step))

test.each([true, false])('after any write, no finished step runs again; repeatable: %s', async (repeatable) => {
  let calls: string[] = []
  const work = (name: string) => ({ repeatable, retries: 2, backoff: 1, run: () => void calls.push(name) })
  const inner = workflow('inner', {}, (w) =>
    w.call('two', { ...work('sub/two'), after: w.call('one', work('sub/one')) }),
  )
  const flow = workflow('w', {}, (w) => {
    const first = w.call('first', work('first'))
    const sub = w.workflow('sub', { after: first, workflow: inner, retries: 2, backoff: 1 })
    const each = w.forEach('each', {
      after: first,
      items: [1, 2, 3],
      parallel: 2,
      retries: 2,
      backoff: 1,
      each: (w, n) => w.call('item', work(`each/${n}/item`)),
    })
    w.call('last', { ...work('last'), after: [sub, each] })
    w.call('excuse', { onError: [first, sub, each], recovers: true, repeatable: true, run() {} })
  })
  const { snapshots } = await runHere(flow)
  const all = calls.toSorted()
  const endings = new Set<string>()
  for (const snapshot of snapshots) {
    calls = []
    const having = (status: string) =>
      all.filter((name) => snapshot.some((step) => step.name === name && step.status === status))
    const { status } = await runHere(flow, { steps: afterCrash(snapshot) })
    const goesOn = repeatable || having('running').length === 0
    endings.add(status)
    expect(status).toBe(goesOn ? 'succeeded' : 'failed')
    if (goesOn) expect([...calls, ...having('succeeded')].sort()).toEqual(all)
    else expect(calls.filter((name) => [...having('succeeded'), ...having('running')].includes(name))).toEqual([])
  }
  expect([all.length, endings.has('failed')]).toEqual([7, !repeatable])
})

test('a step that was between attempts goes on with the next, at its time', async () => {
  const clock = new ManualClock()
  const times: number[] = []
  const run = () => Promise.reject(new Error(String(times.push(clock.time))))
  const flow = workflow('w', {}, (w) => w.call('a', { retries: 2, backoff: '1m', run }))
  const { snapshots } = await clock.drive(runHere(flow, { clock }))
  const between = snapshots.find(([step]) => step.waitsFor === 'attempt 3') as StoredStep[]
  times.length = 0
  clock.time = 100_000
  const { steps } = await clock.drive(runHere(flow, { clock, steps: afterCrash(between) }))
  expect([times, steps.a.attempts, steps.a.status]).toEqual([[180_000], 3, 'failed'])
})

test('a scheduler that is stopping lets a step finish, starts no other, and leaves a stopped one undecided', async () => {
  const [drain, stop] = [new AbortController(), new AbortController()]
  const flow = workflow('w', {}, (w) => {
    const a = w.call('a', { run: () => drain.abort() })
    w.call('b', { after: a, run: () => stop.abort(new HandOver()) })
  })
  const drained = await runHere(flow, { draining: drain.signal })
  expect(drained).toMatchObject({
    status: 'waiting',
    waits: [{ until: 0 }],
    statuses: { a: 'succeeded', b: 'pending' },
  })
  const stopped = await runHere(flow, { steps: Object.values(drained.steps), signal: stop.signal })
  expect(stopped).toMatchObject({ status: 'interrupted', statuses: { b: 'running' } })
})

test('a run does not go on under a workflow that has lost a step that it did', async () => {
  const named = (name: string) => workflow('w', {}, (w) => w.call(name, { run() {} }))
  const { steps } = await runHere(named('load'))
  await expect(runHere(named('load-all'), { steps: Object.values(steps) })).rejects.toThrow(
    /no longer has the call step load/,
  )
})

describe('a query with resumeBy', () => {
  const IDS = [-5, 1, 2, 3, 5, 8, 13, 21, 34, 2n ** 53n + 1n, 2n ** 53n + 2n, 2n ** 53n + 3n, 2n ** 62n]

  async function setUp(options: object, rows: unknown[] = IDS) {
    const connection = `sqlite:${join(folderWith(), 'shop.db')}`
    const database = await connectTo(connection, 'the shop', { create: true })
    await database.execute('create table t (id)')
    for (const id of rows.toReversed()) await database.query('insert into t values ($1)', [id])
    await database.close()
    const state = { seen: [] as unknown[], hooks: [] as unknown[], bad: [] as unknown[] }
    const flow = workflow('w', {}, (w) => {
      const rows = w.sql<{ id: unknown }>('rows', {
        connection,
        query: 'select id from t where $1 -- all of them\n;',
        values: [1],
        resumeBy: 'id',
        blockSize: 2,
        beforeBlocks: () => state.hooks.push('before'),
        async onBlock(block) {
          // Of two at once, the later ends first.
          if (block[0].id === 2) await new Promise((done) => setTimeout(done, 20))
          if (block.some(({ id }) => state.bad.includes(id))) throw new Error('refused')
          state.seen.push(...block.map(({ id }) => id))
        },
        afterBlocks: (totals) => state.hooks.push(totals),
        ...options,
      })
      w.call('purge', { after: rows, repeatable: true, run() {} })
      w.call('complain', { onError: rows, repeatable: true, run() {} })
    })
    return { state, flow }
  }
  const inOrder = (ids: any[]) => ids.toSorted((a, b) => (a < b ? -1 : 1))
  const CLEAN = { rows: 13, blocks: 7, failedRows: 0, failedBlocks: 0 }

  test.each([1, 3])('goes on after any write with just the rows that are left, %i at once', async (parallel) => {
    const { state, flow } = await setUp({ parallel })
    const { snapshots } = await runHere(flow)
    const order = state.seen
    const points = snapshots.filter(([rows]) => rows.status === 'running' && rows.progress.blocks)
    expect(points.length).toBeGreaterThan(3)
    for (const snapshot of points) {
      Object.assign(state, { seen: [], hooks: [] })
      await runHere(flow, { steps: afterCrash(snapshot) })
      const done = order.slice(0, snapshot[0].counts.rows ?? 0)
      expect(inOrder([...done, ...state.seen])).toEqual(IDS)
      expect(state.hooks).toEqual([CLEAN])
    }
  })

  test.each([
    [0, 'failed', 'skipped'],
    [3, 'partial', 'succeeded'],
  ])(
    'with maxFailedBlocks %i ends %s, and a rerun takes only the failed blocks',
    async (maxFailedBlocks, status, purge) => {
      const { state, flow } = await setUp({ maxFailedBlocks })
      state.bad = [2, 5, IDS[10]]
      const first = await runHere(flow)
      expect(first).toMatchObject({ status, statuses: { purge } })
      Object.assign(state, { seen: [], bad: [] })
      const rerun = await runHere(flow, { earlier: Object.values(first.steps) })
      expect([rerun.status, rerun.steps.rows.output]).toEqual(['succeeded', CLEAN])
      expect(state.seen).toEqual([2, 3, 5, 8, IDS[10], IDS[11]])
    },
  )

  test.each([
    ['finishes is not handed over again', false],
    ['may have been left half done is handed over again', true],
  ])('a block that is under way at a cancel and %s', async (_, heeds) => {
    const stop = new AbortController()
    const { state, flow } = await setUp({
      onBlock(block: { id: unknown }[], step: StepContext<object>) {
        const isFirst = block[0].id === 5 && !stop.signal.aborted
        if (isFirst) stop.abort()
        if (!heeds || !step.signal.aborted) state.seen.push(...block.map(({ id }) => id))
      },
    })
    const first = await runHere(flow, { signal: stop.signal })
    expect([first.status, first.steps.rows.counts.rows]).toEqual(['cancelled', heeds ? 4 : 6])
    await runHere(flow, { earlier: Object.values(first.steps) })
    expect([state.seen, state.hooks]).toEqual([IDS, ['before', CLEAN]])
  })

  test('a block that ends after its attempt was given up leaves the record alone', async () => {
    const clock = new ManualClock()
    let finish: (() => void) | undefined
    const { flow } = await setUp({
      timeout: '1s',
      retries: 1,
      backoff: 1,
      onBlock: (_: unknown, { attempt }: StepContext<object>) =>
        attempt === 1 && new Promise<void>((done) => (finish = done)),
      afterBlocks() {
        finish?.()
        return new Promise(setImmediate)
      },
    })
    const running = runHere(flow, { clock })
    await eventually(() => expect(finish).toBeDefined())
    // The timeout, the wait for the function, and the backoff.
    for (const millis of [1000, STOP_GRACE, 1]) {
      clock.time += millis
      for (const { at, wake } of [...clock.sleepers]) if (at <= clock.time) wake()
      await new Promise(setImmediate)
    }
    const { counts, progress } = (await running).steps.rows
    expect([counts, progress.blocks?.left]).toEqual([{ rows: 13, blocks: 7 }, []])
  })

  test("the user's counts cover each block once, after a retry and after a crash at any write", async () => {
    const { flow } = await setUp({
      parallel: 2,
      retries: 1,
      backoff: 1,
      beforeBlocks: (step: StepContext<object>) => step.count('begun'),
      onBlock(block: { id: unknown }[], step: StepContext<object>) {
        step.count('loaded', block.length)
        if (step.attempt === 1 && block[0].id === 5) throw new Error('refused')
      },
    })
    const { steps, snapshots } = await runHere(flow)
    const counts = { begun: 1, loaded: 13, rows: 13, blocks: 7 }
    expect(steps.rows.counts).toEqual(counts)
    for (const snapshot of snapshots) {
      expect((await runHere(flow, { steps: afterCrash(snapshot) })).steps.rows.counts).toEqual(counts)
    }
  })

  test.each([
    'select id from t where $1; -- all of them',
    "select id from t where $1 ; /* it's all */ ;\n-- of them\n",
    "select id from t where $1 and id <> '; -- no end'",
  ])('may end as in %j', async (query) => {
    const { state, flow } = await setUp({ query })
    expect([(await runHere(flow)).error, state.seen]).toEqual([null, IDS])
  })

  test('is retried with only the failed blocks', async () => {
    const { state, flow } = await setUp({ retries: 1, backoff: 1, onBlockError: () => state.bad.pop() })
    state.bad = [13]
    expect((await runHere(flow)).status).toBe('succeeded')
    expect([inOrder(state.seen), state.hooks]).toEqual([IDS, ['before', CLEAN]])
  })

  test.each([
    [{}, ['a', 'b', 'b', 'c'], 'two rows have the same id'],
    [{}, [1, null], 'a null in it'],
    [{ resumeBy: 'di' }, [1], 'no such column'],
  ])('refuses a key that could pass over a row (%#)', async (options, rows, message) => {
    const { state, flow } = await setUp(options, rows)
    expect([(await runHere(flow)).error, state.seen]).toEqual([expect.stringContaining(message), []])
  })

  test('or without, fails when its blocks do: it is retried, the error path is taken, and the next step is not', async () => {
    const { state, flow } = await setUp({ resumeBy: undefined, retries: 2, backoff: 1 })
    state.bad = IDS
    expect(await runHere(flow)).toMatchObject({
      error: 'Step rows failed: 7 of 7 blocks failed, the first with: refused',
      statuses: { rows: 'failed', purge: 'skipped', complain: 'succeeded' },
      steps: { rows: { attempts: 3 } },
    })
    expect(state.hooks).toEqual(['before', 'before', 'before'])
  })
})
