/** The main module of a replay's thread. */
import { workerData } from 'node:worker_threads'
import { loadPlan } from '../../program.js'
import { failureOf } from '../../threads/failure.js'
import { heapKeeper } from '../../threads/heap-keeper.js'
import { receiveFromPool, sendToPool } from '../../threads/pool.js'
import { Control } from './control.js'
import { Executor } from './executor.js'
import type { ExecutorSetup, FromExecutor } from './remote-executors.js'
import type { WorkItem } from './work-items.js'

const tell = sendToPool<FromExecutor>

async function start(setup: ExecutorSetup): Promise<Executor> {
  const driverAt = async <Driver>(url: string): Promise<Driver> => (await import(url)).driver
  const keepHeap = setup.sizes.streams ? heapKeeper({ leastPauseMs: 1000, mostShare: 0.01 }) : undefined
  return Executor.create({
    ...setup,
    plan: await loadPlan(setup.program),
    sources: await Promise.all(setup.sources.map((url) => driverAt<never>(url))),
    sinks: await Promise.all(setup.sinks.map(async (sink) => ({ ...sink, driver: await driverAt<never>(sink.url) }))),
    control: new Control(setup.control),
    onRead(bytes, records) {
      tell({ kind: 'read', bytes, records })
      keepHeap?.()
    },
  })
}

const starting = start(workerData)
// The first item reports the failure.
starting.catch(() => {})

receiveFromPool(async (item: WorkItem) => {
  try {
    tell({ kind: 'done', made: await (await starting).run(item) })
  } catch (error) {
    tell({ kind: 'failed', failure: failureOf(error) })
  }
})
