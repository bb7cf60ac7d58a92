/**
 * Each turn of a run has a process of its own. A replay or a busy function then cannot stall leases, timers or HTTP, a
 * crash ends one run only, and a function that ignores its signal, or waits in `execSync`, can still be stopped.
 */
import { once } from 'node:events'
import { fileURLToPath } from 'node:url'
import { messageOf } from '../../engine/diagnostics/errors.js'
import type { Log } from '../../engine/diagnostics/log.js'
import { type Launcher, nameOfRun } from '../dispatch/dispatcher.js'
import type { RunHistory } from '../history/database.js'
import { runStore } from '../history/run-store.js'
import { HandOver, type RunOutcome } from '../run/scope.js'
import { STOP_GRACE } from '../steps/timeout.js'
import { later, onAbort, systemClock } from '../time/clock.js'
import type { FromRun, ToRun } from './messages.js'
import { ProcessTree } from './process-tree.js'

/** A process that does not answer a stop within this is blocked, and its steps cannot heed their signals either. */
const ANSWER_GRACE = 1000
/** A run whose process is killed this often, as for want of memory, is not started again. */
const MOST_KILLS = 3

/** `main` is a module that calls `serveRun`. */
export function processLauncher(main: URL, history: RunHistory, stateDir: string, log: Log): Launcher {
  const kills = new Map<string, number>()

  return async (start, { module }, { signal, draining }) => {
    const { run, turn } = start
    const family = await ProcessTree.start(process.execPath, [...process.execArgv, fileURLToPath(main)], {
      env: process.env,
      stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
      serialization: 'advanced',
    })
    const { child } = family
    const exited = once(child, 'exit')
    // If it has gone, its exit says so.
    const send = (message: ToRun): void => void child.send(message, () => {})
    const store = runStore(history, systemClock, run.id, turn)
    const cleanUps = new Map<number | string, () => void>()
    const stopped = (): RunOutcome => ({
      status: signal.reason instanceof HandOver ? 'interrupted' : 'cancelled',
      error: null,
    })
    let isOrderly = false

    function died(status: number | null, killedBy: string | null): RunOutcome {
      if (signal.aborted) return stopped()
      if (status !== null)
        return { status: 'failed', error: `Its code called process.exit(${status}). Return or throw instead.` }
      kills.set(run.id, (kills.get(run.id) ?? 0) + 1)
      const mayGoOn = (killedBy === 'SIGKILL' || killedBy === 'SIGTERM') && (kills.get(run.id) as number) < MOST_KILLS
      return {
        status: mayGoOn ? 'interrupted' : 'failed',
        error: `Its process was killed by ${killedBy}. It may need more memory.`,
      }
    }

    const outcome = await new Promise<RunOutcome>((resolve) => {
      const onExit = (status: number | null, killedBy: string | null): void => resolve(died(status, killedBy))
      cleanUps.set('exit', () => child.off('exit', onExit))
      const endAfter = (key: number | string, millis: number, outcome: RunOutcome): void => {
        cleanUps.get(key)?.()
        cleanUps.set(
          key,
          later(systemClock, millis, () => resolve(outcome)),
        )
      }
      child.on('message', (message: FromRun) => {
        switch (message.kind) {
          case 'outcome':
            isOrderly = true
            return resolve(message.outcome)
          case 'log':
            return log[message.level](message.fields, `${nameOfRun(run)}: ${message.message}`)
          case 'call':
            return (store[message.method] as (...args: unknown[]) => Promise<unknown>)(...message.args).then(
              (value) => send({ kind: 'answer', id: message.id, value }),
              (error) => send({ kind: 'answer', id: message.id, error: messageOf(error) }),
            )
          case 'guard':
            return endAfter(message.id, message.millis, { status: 'failed', error: message.error })
          case 'unguard':
            cleanUps.get(message.id)?.()
            return cleanUps.delete(message.id)
          case 'stopping':
            // Program steps stop their own. This is for what a function has started.
            family.terminate('session')
            return endAfter('stop', STOP_GRACE + 1000, stopped())
        }
      })
      child.on('exit', onExit)
      send({ kind: 'start', start, module, stateDir })
      cleanUps.set(
        'drain',
        onAbort(draining, () => send({ kind: 'drain' })),
      )
      const stop = (): void => {
        send({ kind: 'stop', isHandOver: signal.reason instanceof HandOver })
        endAfter('stop', ANSWER_GRACE, stopped())
      }
      cleanUps.set('signal', onAbort(signal, stop))
    })
    for (const cancel of cleanUps.values()) cancel()
    // A program that ended well may have left a daemon on purpose. What a function left as it timed out is of no use.
    if (!isOrderly || signal.aborted) family.kill()
    else if (outcome.status === 'failed') family.terminate('session')
    child.kill('SIGKILL')
    await exited
    await family.release()
    return outcome
  }
}
