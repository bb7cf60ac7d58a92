/** Runs an outside program, which gets no secret that its step does not name, and stops with all that it started. */
import { once } from 'node:events'
import { PassThrough, type Readable } from 'node:stream'
import { messageOf, TidemarkError } from '../../engine/diagnostics/errors.js'
import type { ProgramOutput } from '../builder/types.js'
import { KILL_GRACE, MARK_PREFIX, ProcessTree } from '../processes/process-tree.js'
import type { Secrets } from '../run/secrets.js'
import { type Clock, later, onAbort } from '../time/clock.js'

export interface Launch {
  readonly command: readonly string[]
  readonly env: Readonly<Record<string, string>>
  readonly cwd: string | undefined
  readonly captureOutput: boolean
  readonly secrets: Secrets
  readonly signal: AbortSignal
  readonly clock: Clock
  write(text: string): void
}

const MOST_OUTPUT = 256 * 1024
const ERROR_TAIL = 2000
/** How long to go on reading after the program has exited, when something that it left behind holds its pipes. */
const DRAIN_GRACE = 1000
/** No name tells that a variable is harmless, so only these are passed on. */
const INHERITED = new RegExp(
  `^(PATH|HOME|USER|LOGNAME|SHELL|TERM|TMPDIR|TZ|LANG|LANGUAGE|LC_\\w+|JAVA_HOME|LD_LIBRARY_PATH|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|${MARK_PREFIX}\\w+)$`,
)

export async function runProgram(launch: Launch): Promise<ProgramOutput> {
  const { command, signal, clock } = launch
  const family = await start(launch)
  const { child } = family
  let stdout = ''
  let stderr = ''
  child.stdout?.setEncoding('utf8').on('data', (text: string) => {
    if (launch.captureOutput && stdout.length <= MOST_OUTPUT) stdout += text
  })
  const logged = Promise.all([
    readMasked(child.stdout as Readable, launch.secrets, launch.write),
    readMasked(child.stderr as Readable, launch.secrets, (text) => {
      launch.write(text)
      stderr = (stderr + text).slice(-ERROR_TAIL)
    }),
  ])

  let spare = (): void => {}
  const stopListening = onAbort(signal, () => {
    family.terminate()
    spare = later(clock, KILL_GRACE, () => family.kill())
  })
  const [status, killedBy] = await once(child, 'exit')
  stopListening()
  spare()
  // What is left of a failed attempt must not run beside the next one.
  if (signal.aborted || status !== 0) family.kill()
  await family.release()
  const stopWaiting = later(clock, DRAIN_GRACE, () => {
    child.stdout?.destroy()
    child.stderr?.destroy()
  })
  await logged
  stopWaiting()

  signal.throwIfAborted()
  if (status !== 0) {
    const ending = killedBy ? `was killed by ${killedBy}` : `exited with status ${status}`
    throw new TidemarkError(`${command[0]} ${ending}${stderr.trim() ? `: ${stderr.trim()}` : '.'}`)
  }
  if (stdout.length > MOST_OUTPUT) {
    throw new TidemarkError(
      `${command[0]} printed more than the ${MOST_OUTPUT / 1024} KiB that captureOutput keeps. Have it write a file.`,
    )
  }
  return { stdout }
}

async function readMasked(pipe: Readable, secrets: Secrets, take: (text: string) => void): Promise<void> {
  // It ends in order even when the pipe is destroyed.
  const pieces = pipe.pipe(new PassThrough({ encoding: 'utf8' }), { end: false })
  pipe.on('close', () => pieces.end())
  for await (const text of secrets.masked(pieces)) take(text)
}

async function start({ command, env, cwd }: Launch): Promise<ProcessTree> {
  if (!Array.isArray(command) || command.length === 0 || command.some((word) => typeof word !== 'string')) {
    throw new TidemarkError(`The command must be a list of strings, such as ['gzip', path]. No shell reads it.`)
  }
  const inherited = Object.entries(process.env).filter(([name]) => INHERITED.test(name))
  try {
    return await ProcessTree.start(command[0], command.slice(1), {
      cwd,
      env: { ...Object.fromEntries(inherited), ...env },
      stdio: ['ignore', 'pipe', 'pipe'],
    })
  } catch (error) {
    throw new TidemarkError(
      `${command[0]} could not be started${cwd ? ` in ${cwd}` : ''} (${messageOf(error)}). Check that it exists and may be executed.`,
    )
  }
}
