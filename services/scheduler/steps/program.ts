/** Runs an outside program in a process group of its own, so that stopping it stops all that it started. */
import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import { messageOf, TidemarkError } from '../../engine/errors.js'
import { type Clock, later, onAbort } from '../clock.js'
import type { ProgramOutput } from '../types.js'

export interface Launch {
  readonly command: readonly string[]
  readonly env: Readonly<Record<string, string>>
  readonly cwd: string | undefined
  readonly captureOutput: boolean
  readonly signal: AbortSignal
  readonly clock: Clock
  write(text: string): void
}

const MOST_OUTPUT = 256 * 1024
const ERROR_TAIL = 2000
/** Between SIGTERM and SIGKILL. */
export const KILL_GRACE = 5000
/** How long to go on reading after the program has exited, when something that it left behind holds its pipes. */
const DRAIN_GRACE = 1000

export async function runProgram(launch: Launch): Promise<ProgramOutput> {
  const { command, signal, clock } = launch
  const child = await start(launch)
  let stdout = ''
  let stderr = ''
  child.stdout?.setEncoding('utf8').on('data', (text: string) => {
    launch.write(text)
    if (launch.captureOutput && stdout.length <= MOST_OUTPUT) stdout += text
  })
  child.stderr?.setEncoding('utf8').on('data', (text: string) => {
    launch.write(text)
    stderr = (stderr + text).slice(-ERROR_TAIL)
  })

  const dismissWatchdog = watch(child)
  let spare = (): void => {}
  const stopListening = onAbort(signal, () => {
    killGroup(child, 'SIGTERM')
    spare = later(clock, KILL_GRACE, () => killGroup(child, 'SIGKILL'))
  })
  const closed = once(child, 'close')
  const [status, killedBy] = await once(child, 'exit')
  stopListening()
  spare()
  // What is left of a failed attempt must not run beside the next one.
  if (signal.aborted || status !== 0) killGroup(child, 'SIGKILL')
  await dismissWatchdog()
  const stopWaiting = later(clock, DRAIN_GRACE, () => {
    child.stdout?.destroy()
    child.stderr?.destroy()
  })
  await closed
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

async function start({ command, env, cwd }: Launch): Promise<ChildProcess> {
  if (!Array.isArray(command) || command.length === 0 || command.some((word) => typeof word !== 'string')) {
    throw new TidemarkError(`The command must be a list of strings, such as ['gzip', path]. No shell reads it.`)
  }
  try {
    const child = spawn(command[0], command.slice(1), {
      cwd,
      env: { ...process.env, ...env },
      stdio: ['ignore', 'pipe', 'pipe'],
      detached: true,
    })
    await once(child, 'spawn')
    return child
  } catch (error) {
    throw new TidemarkError(
      `${command[0]} could not be started${cwd ? ` in ${cwd}` : ''} (${messageOf(error)}). Check that it exists and may be executed.`,
    )
  }
}

function killGroup(child: ChildProcess, signal: NodeJS.Signals): void {
  try {
    process.kill(-(child.pid as number), signal)
  } catch {
    // The whole group has already gone.
  }
}

/**
 * Kills the program's group if we die first, even by SIGKILL: otherwise a rerun would work beside the orphan. The
 * watchdog's input closes when we do, and a line on it means that the program has ended.
 */
function watch(child: ChildProcess): () => Promise<void> {
  const watchdog = spawn('/bin/sh', ['-c', 'read line || kill -s KILL -- "-$0"', String(child.pid)], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  })
  // An image with no shell runs its programs unwatched; there they die with the container.
  const gone = once(watchdog, 'exit').catch(() => {})
  watchdog.stdin.on('error', () => {})
  return async () => {
    watchdog.stdin.end('\n')
    // Once the run's thread has ended, nothing would reap it.
    await gone
  }
}
