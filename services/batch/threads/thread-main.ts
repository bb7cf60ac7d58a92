/** The main module of a replay's thread. */
import { type MessagePort, parentPort, workerData } from 'node:worker_threads'
import { messageOf } from '../../engine/diagnostics/errors.js'
import { loadPlan } from '../../program.js'
import { Control } from './control.js'
import { Executor } from './executor.js'
import { ERROR_TYPES, type ThreadMessage, type ThreadSetup } from './remote-executor.js'
import type { WorkItem } from './work-items.js'

const port = parentPort as MessagePort
const tell = (message: ThreadMessage): void => port.postMessage(message)

async function start(setup: ThreadSetup): Promise<Executor> {
  const driverAt = async <Driver>(url: string): Promise<Driver> => (await import(url)).driver
  return Executor.create({
    ...setup,
    plan: await loadPlan(setup.program),
    sources: await Promise.all(setup.sources.map((url) => driverAt<never>(url))),
    sinks: await Promise.all(setup.sinks.map(async (sink) => ({ ...sink, driver: await driverAt<never>(sink.url) }))),
    control: new Control(setup.control),
    onRead: (bytes, records) => tell({ kind: 'read', bytes, records }),
  })
}

const starting = start(workerData)
// The first job reports the failure.
starting.catch(() => {})

port.on('message', async (item: WorkItem | null) => {
  if (item === null) process.exit()
  try {
    tell({ kind: 'done', made: await (await starting).run(item) })
  } catch (error) {
    const type = ERROR_TYPES.findIndex((Type) => error instanceof Type)
    tell({ kind: 'failed', type, error: type < 0 && error instanceof Error ? error : messageOf(error) })
  }
})
