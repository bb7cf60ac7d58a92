import { once } from 'node:events'
import { param, workflow } from 'tidemark'
import { describe, expect, test } from 'vitest'
import { ManualClock, runHere } from './support.js'

const nothing = { run: () => {} }
const fail = (message: string) => () => {
  throw new Error(message)
}

describe('a workflow is refused before anything runs', () => {
  test.each<[string, Parameters<typeof workflow>[2], RegExp]>([
    [
      'a cycle',
      (w) => {
        w.call('a', { ...nothing, after: 'c' })
        w.call('b', { ...nothing, onError: 'a' })
        w.call('c', { ...nothing, afterAny: ['b'] })
      },
      /cycle: a waits for c waits for b waits for a/,
    ],
    ['an unknown step', (w) => w.call('a', { ...nothing, after: 'nope' }), /step a waits for "nope", which is not/],
    ['one name twice', (w) => [w.call('a', nothing), w.call('a', nothing)], /two steps named a/],
    ['a slash in a name', (w) => w.call('a/b', nothing), /cannot be named "a\/b"/],
    ['a misspelt option', (w) => w.call('a', { ...nothing, retry: 3 } as any), /has no option "retry"/],
    ['a missing option', (w) => w.program('a', {} as any), /needs the option "command"/],
    ['a bad timeout', (w) => w.call('a', { ...nothing, timeout: '5' as any }), /timeout: "5" is not a duration/],
    ['recovery from nothing', (w) => w.call('a', { ...nothing, recovers: true }), /needs "onError"/],
    ['no steps', () => {}, /has no steps/],
  ])('%s', (_, declare, message) => expect(() => workflow('w', {}, declare)).toThrow(message))
})

test('a fork runs at once, and its join reads typed outputs and parameters', async () => {
  const meeting = new EventTarget()
  const flow = workflow('w', { params: { factor: param.integer() } }, (w) => {
    // Neither can end unless the other has started.
    const left = w.call('left', { run: () => once(meeting, 'here').then(() => ({ n: 2 })) })
    const right = w.call('right', {
      run: () => new Promise(setImmediate).then(() => meeting.dispatchEvent(new Event('here'))),
    })
    w.call('join', { after: [left, right], run: (step) => step.output(left).n * step.params.factor })
  })
  expect((await runHere(flow, { params: { factor: '21' } })).steps.join.output).toBe(42)
})

test.each([
  ['big', { big: 'succeeded', ship: 'succeeded', small: 'skipped' }],
  ['small', { big: 'skipped', ship: 'skipped', small: 'succeeded' }],
])('a decision takes the %s branch, and the branches meet again', async (size, taken) => {
  const flow = workflow('w', {}, (w) => {
    const check = w.call('check', { run: () => size })
    const big = w.call('big', { ...nothing, after: check, when: (run) => run.output(check) === 'big' })
    const ship = w.call('ship', { ...nothing, after: big })
    const small = w.call('small', { ...nothing, after: check, when: (run) => run.output(check) === 'small' })
    w.call('end', { ...nothing, afterAny: [ship, small] })
  })
  expect(await runHere(flow)).toMatchObject({ status: 'succeeded', statuses: { ...taken, end: 'succeeded' } })
})

test.each([
  [false, 'failed', 'Step a failed: no luck'],
  [true, 'succeeded', null],
])('an error path that recovers: %s', async (recovers, status, error) => {
  const flow = workflow('w', {}, (w) => {
    const a = w.call('a', { run: fail('no luck') })
    w.call('ok', { ...nothing, after: a })
    const aside = w.call('aside', nothing)
    w.call('unneeded', { ...nothing, onError: aside })
    w.call('handle', { onError: a, recovers, run: (step) => step.error(a) })
  })
  expect(await runHere(flow)).toMatchObject({
    status,
    error,
    statuses: { a: 'failed', ok: 'skipped', aside: 'succeeded', unneeded: 'skipped' },
    steps: { handle: { output: 'no luck' } },
  })
})

test('retries back off, and stop at the first success or the last attempt', async () => {
  const clock = new ManualClock()
  const times: number[] = []
  const flow = workflow('w', {}, (w) => {
    w.call('third', { retries: 5, backoff: '1m', run: () => times.push(clock.time) < 3 && fail('not yet')() })
    w.call('never', { retries: 1, run: fail('no') })
  })
  const { steps } = await clock.drive(runHere(flow, { clock }))
  expect(times).toEqual([0, 60_000, 180_000])
  expect(steps).toMatchObject({ third: { status: 'succeeded', attempts: 3 }, never: { status: 'failed', attempts: 2 } })
  expect(steps.third.log).toContain('attempt 2 failed, and the next is in 2m: not yet')
})

test('a timeout ends each attempt, even of a function that ignores its signal', async () => {
  const clock = new ManualClock()
  const flow = workflow('w', {}, (w) => {
    w.call('heeds', { timeout: '5s', retries: 1, backoff: '1s', run: ({ signal }) => once(signal, 'abort') })
    w.call('deaf', { timeout: '5s', run: () => new Promise(() => {}) })
  })
  const failed = { status: 'failed', error: 'It took longer than its timeout of 5s.', endedAt: 11_000 }
  expect((await clock.drive(runHere(flow, { clock }))).steps).toMatchObject({ heeds: failed, deaf: failed })
})

test('cancelling takes no retry and no error path', async () => {
  const stop = new AbortController()
  const flow = workflow('w', {}, (w) => {
    const a = w.call('a', { retries: 3, run: () => [stop.abort(), fail('stopped')()] })
    w.call('handle', { ...nothing, onError: a })
  })
  expect(await runHere(flow, { signal: stop.signal })).toMatchObject({
    status: 'cancelled',
    steps: { a: { status: 'cancelled', attempts: 1 }, handle: { status: 'pending' } },
  })
})

test.each([
  [{ at: new Date(0) }, 'a Date at "at"'],
  [{ n: 9007199254740993n }, 'a bigint at "n"'],
  [[Number.NaN], 'NaN at "0"'],
  [new Map([[1, 2]]), 'a Map,'],
  ['x'.repeat(2 ** 20), 'over 1 MiB'],
])('an output that the history would change fails its step (%#)', async (output, message) => {
  const { error } = await runHere(workflow('w', {}, (w) => w.call('a', { run: () => output })))
  expect(error).toContain(message)
})

test('a step cannot read one that it does not wait for', async () => {
  const flow = workflow('w', {}, (w) => {
    const a = w.call('a', nothing)
    w.call('b', { run: (step) => step.output(a) })
  })
  expect((await runHere(flow)).error).toMatch(/Step b failed: It reads step a, which it does not wait for/)
})

describe('resuming', () => {
  function build(retries: number) {
    const calls: string[] = []
    const note = (name: string, output?: unknown) => (calls.push(name) && output) ?? null
    const inner = workflow('inner', { params: { n: param.integer() } }, (w) => {
      const one = w.call('one', { run: ({ params }) => note('one', params.n + 1) })
      w.call('two', {
        after: one,
        run: (step) => (calls.includes('two') ? note('two', step.output(one)) : [note('two'), fail('first time')()]),
      })
    })
    const outer = workflow('outer', {}, (w) => {
      const first = w.call('first', { run: () => 6 + calls.push('first') })
      const sub = w.workflow('sub', {
        workflow: inner,
        after: first,
        params: (run) => ({ n: run.output(first) }),
        retries,
        backoff: 1,
      })
      w.call('report', { onError: sub, run: () => note('report') })
      w.call('last', { after: sub, run: (step) => note('last', step.output(sub).two) })
    })
    return { calls, outer }
  }

  test('a rerun starts at the failed step, inside a sub-workflow too, with the earlier outputs', async () => {
    const { calls, outer } = build(0)
    const failed = await runHere(outer)
    expect(failed.error).toBe('Step sub/two failed: first time')
    const rerun = await runHere(outer, { earlier: Object.values(failed.steps) })
    expect(calls).toEqual(['first', 'one', 'two', 'report', 'two', 'last'])
    expect(rerun).toMatchObject({
      status: 'succeeded',
      statuses: { report: 'skipped' },
      steps: { last: { output: 8 } },
    })
  })

  test("a sub-workflow's retry starts at its failed step", async () => {
    const { calls, outer } = build(1)
    expect((await runHere(outer)).status).toBe('succeeded')
    expect(calls).toEqual(['first', 'one', 'two', 'two', 'last'])
  })
})

test('an outage of the history holds a run up, and no step starts unrecorded', async () => {
  const clock = new ManualClock()
  const store = { saveSteps: async () => void (clock.time < 5000 && fail('down')()), saveFailedBlock: async () => {} }
  let ranAt = 0
  const flow = workflow('w', {}, (w) => w.call('a', { run: () => (ranAt = clock.time) }))
  expect((await clock.drive(runHere(flow, { clock, store }))).status).toBe('succeeded')
  expect(ranAt).toBe(5000)
})
