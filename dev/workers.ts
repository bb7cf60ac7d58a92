// The built command as a process of its own, as users run it.
import { spawn } from 'node:child_process'
import { fileURLToPath } from 'node:url'

export const MAIN = fileURLToPath(new URL('../dist/services/cli/main.js', import.meta.url))

export interface Started {
  readonly pid: number
  readonly exited: Promise<number | string>
  readonly stdout: string
  readonly stderr: string
  /** The JSON lines of its log so far. */
  logs(): any[]
  /** Resolves to its exit status, or to the signal that ended it. */
  kill(signal?: NodeJS.Signals): Promise<number | string>
}

export function startTidemark(
  args: readonly string[],
  options: { env?: NodeJS.ProcessEnv; cwd?: string; main?: string } = {},
): Started {
  const child = spawn(process.execPath, [options.main ?? MAIN, ...args], {
    cwd: options.cwd,
    env: { ...process.env, ...options.env },
    stdio: ['ignore', 'pipe', 'pipe'],
  })
  const started = {
    pid: child.pid!,
    stdout: '',
    stderr: '',
    exited: new Promise<number | string>((resolve) => child.on('close', (code, signal) => resolve(code ?? signal!))),
    logs: () => started.stderr.split('\n').flatMap((line) => (/^\{.*\}$/.test(line) ? [JSON.parse(line)] : [])),
    kill(signal: NodeJS.Signals = 'SIGKILL') {
      child.kill(signal)
      return started.exited
    },
  }
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text) => {
      started[name] += text
    })
  }
  return started
}

/** Runs the command to its end, and throws unless it exits 0. */
export async function runTidemark(
  args: readonly string[],
  options?: Parameters<typeof startTidemark>[1],
): Promise<Started> {
  const started = startTidemark(args, options)
  const status = await started.exited
  if (status !== 0) throw new Error(`tidemark ${args.join(' ')} ended with ${status}:\n${started.stderr}`)
  return started
}
