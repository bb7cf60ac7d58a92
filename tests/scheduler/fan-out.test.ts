import { workflow } from 'tidemark'
import { expect, test } from 'vitest'
import { ManualClock, runHere } from './support.js'

test('each item has its steps, no more than the limit run at once, and their outputs keep the order of the list', async () => {
  const clock = new ManualClock()
  const flow = workflow('w', {}, (w) => {
    const list = w.call('list', { run: () => [{ ms: 30 }, { ms: 10 }, { ms: 10 }, { ms: 20 }] })
    const each = w.forEach('each', {
      after: list,
      items: (run) => run.output(list),
      parallel: 2,
      each(w, { ms }) {
        const sleep = w.call('sleep', { run: (step) => clock.sleep(ms, step.signal) })
        return w.call('count', { after: sleep, run: (step) => ms + step.output(list).length })
      },
    })
    w.call('all', { after: each, run: (step) => step.output(each).join() })
  })
  const { steps } = await clock.drive(runHere(flow, { clock }))
  expect(steps.all.output).toBe('34,14,14,24')
  expect([1, 2, 3, 4].map((n) => steps[`each/${n}/sleep`].startedAt)).toEqual([0, 0, 10, 20])
  expect(steps['each/4/count']).toMatchObject({ item: '{"ms":20}', status: 'succeeded' })
})

function failingOnce(list: () => string[], retries = 0) {
  const calls: string[] = []
  const load = (item: string) => {
    if (calls.push(item) && item === 'b' && calls.indexOf('b') === calls.length - 1) throw new Error('b is bad')
    return item.toUpperCase()
  }
  const flow = workflow('w', {}, (w) => {
    w.forEach('each', {
      items: list,
      retries,
      backoff: 1,
      each: (w, item) => w.call('load', { run: () => load(item) }),
    })
  })
  return { calls, flow }
}

test('a failed item stops no other, and a rerun takes only what is not done, wherever it now is in the list', async () => {
  let list = ['a', 'b', 'c']
  const { calls, flow } = failingOnce(() => list)
  const failed = await runHere(flow)
  expect([failed.error, calls]).toEqual(['Step each/2/load failed: b is bad', ['a', 'b', 'c']])
  list = ['c', 'b', 'd']
  const rerun = await runHere(flow, { earlier: Object.values(failed.steps) })
  expect([rerun.steps.each.output, calls.slice(3)]).toEqual([
    ['C', 'B', 'D'],
    ['b', 'd'],
  ])
})

test('a retry takes only the failed items', async () => {
  const { calls, flow } = failingOnce(() => ['a', 'b', 'c'], 1)
  expect([(await runHere(flow)).status, calls]).toEqual(['succeeded', ['a', 'b', 'c', 'b']])
})

test.each([
  [[], null],
  [Array(1000).fill('a'), null],
  [Array(1001).fill('a'), expect.stringContaining('has 1001 items')],
  ['abc', expect.stringContaining('must give a list')],
  [[new Date(0)], expect.stringContaining('Its list holds a Date')],
])('a list is checked before any item runs (%#)', async (items, error) => {
  const { calls, flow } = failingOnce(() => items as string[])
  expect([(await runHere(flow)).error, calls.length]).toEqual([error, error ? 0 : items.length])
})
