/**
 * A child process with all that it starts. A process group is not enough: `timeout` and shells with job control make
 * groups of their own, and a daemon a session. So on Linux the family is also whoever is in the child's session, or has
 * inherited its mark, a variable that no other process has.
 */
import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { existsSync, readdirSync, readFileSync } from 'node:fs'

/** Between SIGTERM and SIGKILL. */
export const KILL_GRACE = 5000
/** With the underscore it is taken for none of Tidemark's settings. */
export const MARK_PREFIX = '_TIDEMARK_FAMILY_'

/** Its input closes when we die, even by SIGKILL. A line on it means that it is no longer needed. */
const WATCHDOG = `read line && exit
kill -s KILL -- "-$0"
for round in 1 2 3; do kill -s KILL $(grep -lsF "$1=" /proc/[0-9]*/environ | cut -d/ -f3) || break; done`

/** Passes over processes that end meanwhile, and those of other users. */
export function eachProcess(visit: (pid: number, folder: string) => void): void {
  for (const name of existsSync('/proc/self') ? readdirSync('/proc') : []) {
    try {
      if (/^\d+$/.test(name)) visit(Number(name), `/proc/${name}`)
    } catch (error) {
      if (!(error as NodeJS.ErrnoException).syscall) throw error
    }
  }
}

export class ProcessTree {
  private constructor(
    readonly child: ChildProcess,
    private readonly mark: string,
    /** Lets what is left of it outlive us. */
    readonly release: () => Promise<void>,
  ) {}

  /** The family is killed if we die first: otherwise the run's next turn would work beside the orphans. */
  static async start(program: string, args: readonly string[], options: SpawnOptions): Promise<ProcessTree> {
    const mark = MARK_PREFIX + randomUUID().replaceAll('-', '')
    const child = spawn(program, args, { ...options, env: { ...options.env, [mark]: '1' }, detached: true })
    const release = child.pid === undefined ? async () => {} : watch(child.pid, mark)
    await once(child, 'spawn')
    return new ProcessTree(child, mark, release)
  }

  /** Sends SIGTERM once to each member. With `session` it leaves out those that have a session of their own. */
  terminate(reach: 'all' | 'session' = 'all'): void {
    this.#signal('SIGTERM', reach)
  }

  kill(): void {
    // One may be forking as it is found.
    for (let round = 0; round < 3 && this.#signal('SIGKILL', 'all') > 0; round++);
  }

  /** Gives the number of members outside the child's group. */
  #signal(signal: NodeJS.Signals, reach: 'all' | 'session'): number {
    const leader = this.child.pid as number
    const strays: number[] = []
    eachProcess((pid, folder) => {
      const stat = readFileSync(`${folder}/stat`, 'latin1')
      const [, , group, session] = stat
        .slice(stat.lastIndexOf(')') + 2)
        .split(' ')
        .map(Number)
      const isMarked = (): boolean => readFileSync(`${folder}/environ`).includes(`${this.mark}=`)
      if (group !== leader && (session === leader || (reach === 'all' && isMarked()))) strays.push(pid)
    })
    for (const target of [-leader, ...strays]) {
      try {
        process.kill(target, signal)
      } catch {
        // It has already gone.
      }
    }
    return strays.length
  }
}

function watch(leader: number, mark: string): () => Promise<void> {
  // It bears no mark, so that it outlives the family that we belong to.
  const watchdog = spawn('/bin/sh', ['-c', WATCHDOG, String(leader), mark], {
    env: { PATH: process.env.PATH },
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  })
  // An image with no shell runs its programs unwatched; there they die with the container.
  const gone = once(watchdog, 'exit').catch(() => {})
  watchdog.stdin.on('error', () => {})
  return async () => {
    watchdog.stdin.end('\n')
    // Once we have ended, nothing might reap it.
    await gone
  }
}
