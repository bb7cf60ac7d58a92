import { expect, test } from 'vitest'
import { planOf } from '../../services/engine/builder/topology.js'
import { WorkSlice } from '../../services/engine/task/work-slice.js'
import { valueRulesFor } from '../../services/formats/value-rules.js'
import { agg, topology } from '../../services/index.js'
import { TestCluster } from '../../services/testing/cluster.js'

const KEYS = ['a', 'b', 'c', 'd', 'e', 'f']

/** Both tasks have read a record of every key, and are in a long round. */
async function behind() {
  const plan = planOf(
    topology('totals', (t) => t.source('rows').groupBy('key').aggregate('counts', { n: agg.count() }).to('counts')),
  )
  const layout = { mode: 'live', partitions: [2], tasks: 2, cacheBytes: 1 << 20, bufferBytes: 1 << 20 } as const
  const cluster = new TestCluster(plan, await valueRulesFor(plan), layout)
  await cluster.settle()
  for (const partition of [0, 1])
    for (const key of KEYS)
      cluster.topics.sources[0].partitions.get(partition)!.push({ kind: 'row', row: { key }, timestamp: 0 } as never)
  const tasks = () => cluster.testTasks.map(({ task }) => task)
  const prolong = (isProlonged: boolean) => {
    for (const task of tasks()) task.prolongsRound = isProlonged
  }
  prolong(true)
  await cluster.settle()
  const published = () => cluster.topics.sinks.get('counts')!.map(({ value }) => `${value!.key}${value!.n}`)
  return { cluster, tasks, prolong, published }
}

const ONCE_EACH = KEYS.map((key) => `${key}2`)

test("far behind its input, a total publishes all tasks' shares of a key as one", async () => {
  const { cluster, tasks, prolong, published } = await behind()
  expect(published()).toEqual([])
  expect(tasks().map((task) => task.hasOpenRound)).toEqual([true, true])
  prolong(false)
  await cluster.settle()
  expect(published().sort()).toEqual(ONCE_EACH)
  expect(tasks().map((task) => task.hasOpenRound)).toEqual([false, false])
})

test('work that has begun, or was restored, goes on in the next long round', async () => {
  const { cluster, tasks, prolong, published } = await behind()
  prolong(false)
  expect(tasks()[0].advance(WorkSlice.none())).toBe(false)
  cluster.testTasks[1].crash()
  prolong(true)
  await cluster.settle()
  expect(published().sort()).toEqual(ONCE_EACH)
})
