/**
 * Each run has a thread of its own. A replay or a busy function then cannot stall leases, timers or HTTP, a stray
 * exception ends one run only, and a function that ignores its signal can still be stopped.
 */
import { once } from 'node:events'
import { MessageChannel, type MessagePort, parentPort, Worker, workerData } from 'node:worker_threads'
import { CancelledError, messageOf } from '../engine/errors.js'
import type { Log } from '../engine/log.js'
import { importDefault, type ModuleRef } from '../loader.js'
import { later, onAbort, systemClock } from './clock.js'
import { type Launcher, nameOf, type Start } from './dispatcher.js'
import type { History } from './history/database.js'
import { journalStore } from './history/records.js'
import type { JournalStore } from './journal.js'
import { type Outcome, runWorkflow, STOP_GRACE } from './runner.js'
import { Databases } from './steps/databases.js'
import type { ReplayPort, Workflow } from './types.js'

interface Assignment extends Start {
  readonly module: ModuleRef
  readonly stateDir: string
}

type Write = { [Method in keyof JournalStore]: [Method, Parameters<JournalStore[Method]>[0]] }[keyof JournalStore]

type Message =
  | { readonly kind: 'outcome'; readonly outcome: Outcome }
  | { readonly kind: 'log'; readonly level: keyof Log; readonly fields: object; readonly message: string }
  | { readonly kind: 'write'; readonly write: Write; readonly reply: MessagePort }

/** `main` is a module that calls `serveRun`. */
export function threadLauncher(main: URL, history: History, stateDir: string, log: Log): Launcher {
  return async ({ run, earlier }, { module }, signal) => {
    const assignment: Assignment = { run, module, stateDir, earlier }
    const worker = new Worker(main, { workerData: assignment })
    const store = journalStore(history, run.id)
    const cleanUps: (() => void)[] = []
    const outcome = await new Promise<Outcome>((resolve) => {
      worker.on('message', (message: Message) => {
        if (message.kind === 'outcome') resolve(message.outcome)
        else if (message.kind === 'log') log[message.level](message.fields, `${nameOf(run)}: ${message.message}`)
        else {
          const [method, value] = message.write
          ;(method === 'saveSteps' ? store.saveSteps(value) : store.saveFailedBlock(value)).then(
            () => message.reply.postMessage(null),
            (error) => message.reply.postMessage(messageOf(error)),
          )
        }
      })
      const fail = (error: string): void => resolve({ status: 'failed', error })
      worker.on('error', (error) => fail(`Its thread died: ${messageOf(error)}`))
      worker.on('exit', (status) => fail(`Its code called process.exit(${status}). Return or throw instead.`))
      const stop = (): void => {
        worker.postMessage('stop')
        cleanUps.push(later(systemClock, STOP_GRACE + 1000, () => resolve({ status: 'cancelled', error: null })))
      }
      cleanUps.push(onAbort(signal, stop))
    })
    for (const cleanUp of cleanUps) cleanUp()
    await worker.terminate()
    return outcome
  }
}

/** The thread's side. The history stays with the main thread, which writes for it. */
export async function serveRun(replay: ReplayPort): Promise<void> {
  const { run, module, earlier, stateDir } = workerData as Assignment
  const parent = parentPort as MessagePort
  const send = (message: Message, ports: MessagePort[] = []): void => parent.postMessage(message, ports)
  const stop = new AbortController()
  parent.on('message', () => stop.abort(new CancelledError('The run was cancelled.')))
  let stray: Outcome | undefined
  process.on('uncaughtException', (error) => {
    stray ??= { status: 'failed', error: `An error was thrown that no step waited for: ${messageOf(error)}` }
    stop.abort(new CancelledError('The run was stopped.'))
  })

  async function write(...write: Write): Promise<void> {
    const { port1, port2 } = new MessageChannel()
    send({ kind: 'write', write, reply: port2 }, [port2])
    const [error] = await once(port1, 'message')
    port1.close()
    if (error !== null) throw new Error(error)
  }
  const logger = (level: keyof Log) => (fields: object, message: string) =>
    send({ kind: 'log', level, fields, message })

  const databases = new Databases()
  let outcome: Outcome
  try {
    outcome = await runWorkflow((await importDefault(module)) as Workflow, {
      run,
      earlier,
      stateDir,
      replay,
      databases,
      clock: systemClock,
      signal: stop.signal,
      store: {
        saveSteps: (steps) => write('saveSteps', steps),
        saveFailedBlock: (block) => write('saveFailedBlock', block),
      },
      log: { debug: logger('debug'), info: logger('info'), warn: logger('warn'), error: logger('error') },
    })
  } catch (error) {
    outcome = { status: 'failed', error: messageOf(error) }
  }
  await databases.close()
  // What the steps printed reaches the main thread in turns, and would be lost with this one.
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))))
  send({ kind: 'outcome', outcome: stray ?? outcome })
}
