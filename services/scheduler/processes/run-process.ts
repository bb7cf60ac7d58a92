/** The inside of a run's process. The history stays with the launcher, which writes for it. */
import { CancelledError, messageOf } from '../../engine/diagnostics/errors.js'
import type { Log } from '../../engine/diagnostics/log.js'
import { importDefault } from '../../loader.js'
import type { ReplayPort, Workflow } from '../builder/types.js'
import { runWorkflow } from '../run/run-workflow.js'
import { HandOver, type RunOutcome, type RunStore } from '../run/scope.js'
import { Secrets } from '../run/secrets.js'
import { Databases } from '../steps/databases.js'
import { systemClock } from '../time/clock.js'
import type { FromRun, ToRun } from './messages.js'

type Of<Kind> = Extract<ToRun, { kind: Kind }>

export function serveRun(replay: ReplayPort): void {
  const post = process.send?.bind(process) as (message: FromRun, sent: () => void) => void
  const send = (message: FromRun): void => post(message, () => {})
  const secrets = new Secrets(process.env)
  for (const stream of [process.stdout, process.stderr]) maskWrites(stream, secrets)
  const [stop, drain] = [new AbortController(), new AbortController()]
  const calls = new Map<number, (answer: Of<'answer'>) => void>()
  let lastId = 0
  let stray: RunOutcome | undefined

  const caller =
    <Method extends keyof RunStore>(method: Method) =>
    (...args: unknown[]) =>
      new Promise<unknown>((resolve, reject) => {
        calls.set(++lastId, ({ value, error }) => (error === undefined ? resolve(value) : reject(new Error(error))))
        send({ kind: 'call', id: lastId, method, args })
      }) as ReturnType<RunStore[Method]>
  const logger = (level: keyof Log) => (fields: object, message: string) =>
    send({ kind: 'log', level, fields, message })

  function guard(millis: number, error: string): () => void {
    const id = ++lastId
    send({ kind: 'guard', id, millis, error })
    return () => send({ kind: 'unguard', id })
  }

  async function run({ start, module, stateDir }: Of<'start'>): Promise<void> {
    const databases = new Databases()
    let outcome: RunOutcome
    try {
      outcome = await runWorkflow((await importDefault(module)) as Workflow, {
        ...start,
        stateDir,
        replay,
        databases,
        secrets,
        guard,
        clock: systemClock,
        signal: stop.signal,
        draining: drain.signal,
        store: {
          saveSteps: caller('saveSteps'),
          saveFailedBlock: caller('saveFailedBlock'),
          hasSucceeded: caller('hasSucceeded'),
          takenDelivery: caller('takenDelivery'),
          noteDelivery: caller('noteDelivery'),
        },
        log: { debug: logger('debug'), info: logger('info'), warn: logger('warn'), error: logger('error') },
      })
    } catch (error) {
      outcome = { status: 'failed', error: messageOf(error) }
    }
    await databases.close()
    await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))))
    outcome = stray ?? outcome
    if (outcome.status !== 'waiting') outcome = { ...outcome, error: outcome.error && secrets.mask(outcome.error) }
    send({ kind: 'outcome', outcome })
  }

  process.on('message', (message: ToRun) => {
    switch (message.kind) {
      case 'start':
        return void run(message)
      case 'drain':
        return drain.abort()
      case 'stop':
        send({ kind: 'stopping' })
        return stop.abort(new (message.isHandOver ? HandOver : CancelledError)('The run was stopped.'))
      case 'answer':
        calls.get(message.id)?.(message)
        return calls.delete(message.id)
    }
  })
  process.on('disconnect', () => process.exit(1))
  // Only the launcher stops a run, though a service manager may signal every process at once.
  process.on('SIGTERM', () => {})
  process.on('uncaughtException', (error) => {
    stray ??= { status: 'failed', error: `An error was thrown that no step waited for: ${messageOf(error)}` }
    stop.abort(new CancelledError('The run was stopped.'))
  })
}

/** What a function prints goes to the scheduler's log. */
function maskWrites(stream: NodeJS.WriteStream, secrets: Secrets): void {
  const write = stream.write.bind(stream) as (chunk: unknown, ...rest: unknown[]) => boolean
  stream.write = (chunk: unknown, ...rest: unknown[]) => {
    const text = chunk instanceof Uint8Array ? Buffer.from(chunk).toString() : chunk
    const masked = typeof text === 'string' ? secrets.mask(text) : text
    // Bytes that hold no secret pass as they are, since they may end inside a character.
    return write(masked === text ? chunk : masked, ...rest)
  }
}
