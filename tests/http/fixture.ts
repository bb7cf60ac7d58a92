import { onTestFinished } from 'vitest'
import { UsageError } from '../../services/engine/diagnostics/errors.js'
import { silentLog } from '../../services/engine/diagnostics/log.js'
import type {
  JobControl,
  JobStatus,
  PartitionReport,
  PlanOutline,
  SideOutputRecord,
  TaskReport,
  WorkerReport,
} from '../../services/engine/reports/job.js'
import { createApp } from '../../services/http/app.js'
import { jobService } from '../../services/http/job/service.js'
import type { HttpOptions } from '../../services/http/service.js'

export const WATERMARK = Date.UTC(2026, 2, 2, 14, 30)

export function partition(number: number, changes: Partial<PartitionReport> = {}): PartitionReport {
  return {
    source: 'trades',
    topic: 'trades',
    partition: number,
    ...{ read: 100, admitted: 94, late: 3, bad: 2, null: 1, otherType: 0, position: 100, lag: 0 },
    ...{ watermark: WATERMARK, quiet: false, paused: false, holdsTimeBack: number === 0 },
    ...changes,
  }
}

export function task(number: number, changes: Partial<TaskReport> = {}): TaskReport {
  return {
    task: number,
    phase: 'running',
    ...{ paused: false, throttled: false, blocked: null, slowStep: null },
    restore: { done: 5, total: 5 },
    partitions: [partition(number)],
    steps: [
      { id: 'source:trades', recordsIn: 100, recordsOut: 94, deadLetters: 0, busySeconds: 0, watermark: null },
      { id: 'ohlcv', recordsIn: 94, recordsOut: 7, deadLetters: 0, busySeconds: 0.5, watermark: WATERMARK },
      { id: 'sink:candles', recordsIn: 7, recordsOut: 7, deadLetters: 0, busySeconds: 0, watermark: null },
    ],
    counters: { halts: 2 },
    missingFields: [{ step: 'candles', field: 'prize' }],
    checkpoints: {
      ...{ count: 6, failures: 1, bytes: 4096, lastAt: WATERMARK, seconds: 0.25 },
      durations: [1, 2, 0, 2, 0, 0, 0, 0, 0, 0, 0, 1],
    },
    state: {
      collections: [{ step: 'ohlcv', name: 'windows', bytes: 4096 }],
      diskBytes: 65_536,
      cacheBytes: 2048,
      cacheHits: 90,
      cacheMisses: 4,
    },
    ...changes,
  }
}

export function worker(changes: Partial<WorkerReport> = {}): WorkerReport {
  return {
    ...{ thread: 0, memberId: 'member-0', ready: true, paused: false, connected: true },
    ...{ advancedAt: Date.now(), rebalances: 1, eventLoopDelaySeconds: 0.002 },
    tasks: [task(0), task(1)],
    ...changes,
  }
}

export function statusOf(workers: readonly WorkerReport[]): JobStatus {
  const tasks = workers.flatMap((each) => each.tasks)
  return {
    appId: 'candles',
    taskCount: tasks.length,
    workers: workers.map((each) => ({
      id: each.memberId ?? '',
      host: `host-${each.thread}`,
      name: `host-${each.thread}`,
      tasks: each.tasks.map((owned) => owned.task),
    })),
    tasks: tasks.map((each) => ({ ...each, written: 7 })),
    partitions: tasks.flatMap((each) =>
      each.partitions.map((owned) => ({ ...owned, task: each.task, timed: true, loading: false, totals: owned })),
    ),
  }
}

/** A job whose reports the test sets. */
export class FakeJob implements JobControl {
  appId = 'candles'
  plan: PlanOutline = {
    topology: 'candles',
    steps: [
      {
        id: 'source:trades',
        operator: 'source',
        detail: 'grace 5s',
        inputs: [],
        stateful: false,
        waitsForTime: false,
        keyFields: [],
      },
      {
        id: 'ohlcv',
        operator: 'aggregate',
        detail: 'by symbol, tumbling 1m',
        inputs: ['source:trades'],
        stateful: true,
        waitsForTime: true,
        keyFields: ['symbol'],
      },
      {
        id: 'sink:candles',
        operator: 'sink',
        detail: '',
        inputs: ['ohlcv'],
        stateful: false,
        waitsForTime: false,
        keyFields: [],
      },
    ],
  }
  paused = false
  kept: SideOutputRecord[] = []
  entries: unknown[] = []
  lookups: unknown[] = []

  workers = (): readonly WorkerReport[] => [worker({ paused: this.paused })]
  status = async (): Promise<JobStatus> => statusOf(this.workers())

  pause() {
    this.paused = true
  }

  resume() {
    this.paused = false
  }

  async recent(kind: SideOutputRecord['kind'], limit: number, skip = 0) {
    return this.kept.filter((record) => record.kind === kind).slice(skip, skip + limit)
  }

  async state(step: string, key: readonly string[]) {
    if (step === 'nope') throw new UsageError('There is no stateful step "nope".')
    this.lookups.push([step, key])
    return { task: 1, entries: this.entries }
  }

  async scan() {
    return { rows: [{ key: { symbol: 'ACME' }, task: 1, entries: this.entries }], next: null }
  }
}

export function kept(kind: SideOutputRecord['kind'], changes: Partial<SideOutputRecord> = {}): SideOutputRecord {
  const origin = { source: 'trades', topic: 'trades', partition: 1, offset: 41, keptAt: WATERMARK }
  return {
    kind,
    ...origin,
    reason: 'its window had closed',
    key: 'ACME',
    value: '{"price":1}',
    valueBytes: 11,
    ...changes,
  }
}

export function options(changes: Partial<HttpOptions> = {}): HttpOptions {
  return { host: '127.0.0.1', port: 0, hangLimit: 300_000, log: { ...silentLog, level: 'info' }, ...changes }
}

/** The server for a job, bound to no address: requests are injected. */
export async function appOf(job: JobControl, changes: Partial<HttpOptions> = {}) {
  const settings = options(changes)
  const app = await createApp(jobService(job, settings.log), settings)
  onTestFinished(() => app.close())
  return app
}
