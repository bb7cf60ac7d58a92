import { afterEach, beforeEach, expect, it, vi } from 'vitest'
import type { PartitionReport, TaskReport, WorkerReport } from '../../services/engine/reports/job.js'
import { Monitor } from '../../services/http/job/monitor.js'
import { SAMPLE_MILLIS } from '../../services/http/job/rate-history.js'
import { FakeJob, partition, statusOf, task, WATERMARK, worker } from './fixture.js'

beforeEach(() => void vi.useFakeTimers({ now: WATERMARK }))
afterEach(() => void vi.useRealTimers())

interface Scene {
  /** Each of four partitions, at a second of the scene. */
  partition?(second: number, number: number): Partial<PartitionReport>
  task?: Partial<TaskReport>
  worker?: Partial<WorkerReport>
  /** Tasks of another process, and of none. */
  elsewhere?: number[]
  unowned?: number[]
  seconds?: number
}

/** Watches a job whose partitions are each read at 1,000 records a second, as the console would. */
async function watch(scene: Scene) {
  const { elsewhere = [], unowned = [], seconds = 20 } = scene
  const tasksAmong = (numbers: number[]) =>
    numbers.map((number) => {
      const second = (Date.now() - WATERMARK) / 1000
      const steady = { read: 1000 * second, position: 1000 * second, late: 0, bad: 0, lag: 50 }
      return task(number, {
        partitions: [partition(number, { ...steady, ...scene.partition?.(second, number) })],
        ...scene.task,
      })
    })
  const own = [0, 1, 2, 3].filter((number) => ![...elsewhere, ...unowned].includes(number))
  const job = new FakeJob()
  job.workers = () => [worker({ tasks: tasksAmong(own), ...scene.worker })]
  job.status = async () => ({
    ...statusOf([...job.workers(), worker({ thread: 7, tasks: tasksAmong(elsewhere) })]),
    taskCount: 4,
  })
  const monitor = new Monitor(job)
  while (Date.now() < WATERMARK + seconds * 1000) {
    await monitor.status()
    vi.advanceTimersByTime(SAMPLE_MILLIS)
    monitor.sample()
  }
  return { monitor, status: await monitor.status() }
}

const growing = (second: number) => ({ lag: 10_000 + 500 * second })
const oneGrowing = (second: number, number: number) => (number === 3 ? { lag: 90_000 + 500 * second } : {})

it.each<[string, Scene]>([
  ['ok Keeping up: reading 4K records a second, with 200 waiting.', {}],
  ['ok Keeping up: reading 4K records a second, with 200 waiting.', { elsewhere: [2, 3] }],
  ['ok Keeping up: reading 4K records a second, with 200 waiting.', { elsewhere: [0, 1, 2, 3] }],
  [
    'ok Caught up: no records are arriving, and event time stands at 2026-03-02 14:30:00 UTC.',
    { partition: () => ({ read: 70, lag: 1 }) },
  ],
  ["ok Finished: this process's tasks have read all their input.", { task: { phase: 'finished' } }],
  [
    'warning Keeping up: reading 4K records a second, but 5% of them are late.',
    { partition: (second) => ({ late: 50 * second }) },
  ],
  [
    'warning Measuring: 40K records wait, and the pace will be known in a few seconds.',
    { partition: growing, seconds: 0 },
  ],
  [
    'warning Catching up: 400K records wait, about 50 s of work at this pace.',
    { partition: (second) => ({ lag: 140_000 - 2000 * second }) },
  ],
  [
    'warning Catching up: 528K records wait, about 1.1 min of work at this pace.',
    { partition: (second) => ({ lag: second === 0 ? 0 : 140_000 - 2000 * second }), seconds: 4 },
  ],
  ['problem Falling behind: 80K records wait, 2K more each second, so add threads or workers.', { partition: growing }],
  [
    'problem Falling behind: 100K records wait, 500 more each second, nearly all in trades partition 3, so its keys may be hot.',
    { partition: oneGrowing },
  ],
  [
    'problem Falling behind: 100K records wait, 500 more each second, the most in trades partition 3, which the worker on host-7 reads.',
    { partition: oneGrowing, elsewhere: [3] },
  ],
  [
    'problem Falling behind: 80K records wait, 2K more each second, and checkpoints take 2.5 s each, so look at the brokers.',
    { partition: growing, task: { checkpoints: { ...task(0).checkpoints, count: 4, seconds: 10 } } },
  ],
  [
    'warning Results are held back: trades partition 0 is 5 min behind the others in event time.',
    { partition: (_, number) => (number === 0 ? { watermark: WATERMARK - 300_000 } : {}) },
  ],
  [
    'warning Results are held back: trades partition 0 has no watermark yet.',
    { partition: (_, number) => (number === 0 ? { watermark: null } : {}) },
  ],
  [
    'warning Measuring: 64K records wait, and the pace will be known in a few seconds.',
    { partition: (second) => ({ read: 0, lag: second < 20 ? 0 : 16_000 }) },
  ],
  [
    'problem Falling behind: 64K records wait, and none is being read, so look at the log.',
    { partition: () => ({ read: 5, lag: 16_000 }) },
  ],
  ['warning Rebalancing: no worker has 1 of 4 tasks.', { unowned: [3] }],
  [
    'warning Restoring: 25% of the state of 4 tasks is read.',
    { task: { phase: 'restoring', restore: { done: 10, total: 40 } }, worker: { ready: false } },
  ],
  [
    'warning Starting: this process is joining the group and has yet to get its tasks.',
    { worker: { ready: false, tasks: [] } },
  ],
  ['problem Recovering: task 0 failed, and is going back to its last checkpoint.', { task: { phase: 'recovering' } }],
  [
    'problem Stalled: thread 0 has not advanced for 20 s, so a function may be stuck.',
    { worker: { advancedAt: WATERMARK } },
  ],
])('says %s', async (sentence, scene) => {
  const { level, headline, reason } = (await watch(scene)).status.verdict
  expect(`${level} ${headline}: ${reason}`).toBe(sentence)
})

it("keeps its rates when a task's counts start again, and a quarter of an hour of them", async () => {
  const restarted = (second: number, number: number) =>
    number === 0 && second > 990 ? { read: 1000 * (second - 990) } : {}
  const { monitor } = await watch({ partition: restarted, seconds: 1000 })
  expect(new Set(monitor.points.map((point) => point.read))).toEqual(new Set([4000]))
  expect(monitor.points).toHaveLength(450)
})

it('takes no trend from the time that it was paused', async () => {
  const job = new FakeJob()
  const tasks = () => [task(0, { partitions: [partition(0, growing((Date.now() - WATERMARK) / 1000))] })]
  job.workers = () => [worker({ paused: job.paused, tasks: tasks() })]
  job.pause()
  const monitor = new Monitor(job)
  const headlines = []
  for (let sample = 0; sample < 4; sample++) {
    if (sample === 2) job.resume()
    vi.advanceTimersByTime(SAMPLE_MILLIS)
    monitor.sample()
    headlines.push((await monitor.status()).verdict.headline)
  }
  expect(headlines).toEqual(['Paused', 'Paused', 'Measuring', 'Falling behind'])
})
