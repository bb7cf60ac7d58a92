// The market's jobs under a light load: restart, takeover, idling and memory over time.
import { setTimeout as sleep } from 'node:timers/promises'
import { startFeed } from '../../dev/market-feed.js'
import type { Started } from '../../dev/workers.js'
import type { Cluster } from '../../services/kafka/index.js'
import { anonMegabytes, cpuSeconds, Job, report } from './rig.js'

type MarketJob = Job<'trades' | 'quotes' | 'quoted-trades' | 'candles'>

const LOAD = { seed: 1, perSecond: 500, symbols: 200, stepMs: 20 }
const IDLE_SECONDS = 30

async function underLoad(cluster: Cluster, measure: (job: MarketJob, stopFeed: () => Promise<void>) => Promise<void>) {
  const job: MarketJob = new Job(cluster, 'quoted-trades')
  for (const source of ['trades', 'quotes'] as const) await job.bind('--in', source)
  await job.bind('--out', 'quoted-trades')
  const stop = startFeed(cluster, job.topics, LOAD)
  let stopped: Promise<void> | undefined
  const stopFeed = () => (stopped ??= stop())
  try {
    await measure(job, stopFeed)
  } finally {
    await stopFeed()
    await job.close()
  }
}

/** Kills the worker, starts another on its disk, and returns that one. */
export async function measureRestart<Name extends string>(
  what: string,
  job: Job<Name>,
  worker: Started,
  ...flags: string[]
) {
  await worker.kill()
  const startedAt = Date.now()
  const next = job.start(...flags)
  await job.committed()
  const seconds = (Date.now() - startedAt) / 1000
  report(what, `${seconds.toFixed(2)} s`, '5 s', seconds <= 5, `CPU ${cpuSeconds(next).toFixed(2)} s`)
  return next
}

export const restart = (cluster: Cluster) =>
  underLoad(cluster, async (job) => {
    const worker = job.start()
    await job.committed()
    await sleep(6000)
    await measureRestart('restart on its disk, small state', job, worker)
  })

export const takeover = (cluster: Cluster) =>
  underLoad(cluster, async (job) => {
    job.start()
    await job.committed()
    for (const [signal, target] of [
      ['SIGKILL', 15],
      ['SIGTERM', 3],
    ] as const) {
      const leaving = job.start()
      while (!leaving.stderr.includes('is restored')) await sleep(100)
      await job.committed()
      await sleep(2000)
      const signalledAt = Date.now()
      await leaving.kill(signal)
      await job.committed()
      const seconds = (Date.now() - signalledAt) / 1000
      report(`takeover after ${signal}`, `${seconds.toFixed(2)} s`, `${target} s`, seconds <= target)
    }
  })

export const idle = (cluster: Cluster) =>
  underLoad(cluster, async (job, stopFeed) => {
    const worker = job.start()
    await job.committed()
    await stopFeed()
    await job.caughtUp('trades')
    // Time passes the quiet partitions once, after their idle time of 30 s.
    await sleep(40_000)
    const written = async () =>
      [...(await job.ends('changelog')), ...(await job.ends('shuffle'))].reduce((sum, end) => sum + end)
    const [before, cpuBefore] = [await written(), cpuSeconds(worker)]
    await sleep(IDLE_SECONDS * 1000)
    const percent = (100 * (cpuSeconds(worker) - cpuBefore)) / IDLE_SECONDS
    const records = (await written()) - before
    report('idle CPU', `${percent.toFixed(2)}% of a core`, '2%', percent < 2, `over ${IDLE_SECONDS} s`)
    report('idle writes', `${records} records`, '0', records === 0)
  })

/** Flat means that the last quarter of the run needs at most a tenth more than the second, when all is warm. */
export const memory = (cluster: Cluster) =>
  underLoad(cluster, async (join) => {
    const minutes = Number(process.env.MINUTES ?? 20)
    const candles: MarketJob = new Job(cluster, 'candles')
    await candles.bind('--in', 'trades', join.topics.trades)
    await candles.bind('--out', 'candles')
    const runs = Object.entries({ 'quoted-trades': join, candles }).map(([name, job]) => ({
      name,
      worker: job.start(),
      samples: [] as number[],
    }))
    for (let second = 0; second < minutes * 60; second++) {
      await sleep(1000)
      for (const { worker, samples } of runs) samples.push(anonMegabytes(worker))
    }
    for (const { name, worker, samples } of runs) {
      const size = Math.floor(samples.length / 4)
      const medians = [0, 1, 2, 3].map(
        (at) => samples.slice(at * size, (at + 1) * size).sort((a, b) => a - b)[size >> 1],
      )
      const growth = 100 * (medians[3] / medians[1] - 1)
      const more = `RssAnon by quarter ${medians.map(Math.round).join(', ')} MB, CPU ${cpuSeconds(worker).toFixed(0)} s`
      report(`memory growth in ${minutes} minutes, ${name}`, `${growth.toFixed(1)}%`, '10%', growth <= 10, more)
    }
    await candles.close()
  })
