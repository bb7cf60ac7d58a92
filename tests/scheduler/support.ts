import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import { onTestFinished, vi } from 'vitest'
import { silentLog } from '../../services/engine/diagnostics/log.js'
import type { Workflow } from '../../services/scheduler/builder/types.js'
import type { StoredStep } from '../../services/scheduler/run/journal.js'
import { runWorkflow } from '../../services/scheduler/run/run-workflow.js'
import type { RunSetting } from '../../services/scheduler/run/scope.js'
import { Secrets } from '../../services/scheduler/run/secrets.js'
import { Databases } from '../../services/scheduler/steps/databases.js'
import { type Clock, onAbort, systemClock } from '../../services/scheduler/time/clock.js'

export class ManualClock implements Clock {
  readonly sleepers = new Set<{ at: number; wake(): void }>()

  constructor(public time = 0) {}

  now = () => this.time

  sleep(millis: number, signal: AbortSignal) {
    return new Promise<void>((resolve) => {
      if (signal.aborted) return resolve()
      const wake = () => {
        this.sleepers.delete(sleeper)
        stopListening()
        resolve()
      }
      const sleeper = { at: this.time + millis, wake }
      const stopListening = onAbort(signal, wake)
      this.sleepers.add(sleeper)
    })
  }

  /** Jumps from timer to timer until `work`, which must wait for nothing else, settles. */
  async drive<T>(work: Promise<T>): Promise<T> {
    let settled = false
    const watched = work.finally(() => {
      settled = true
    })
    for (await new Promise(setImmediate); !settled; await new Promise(setImmediate)) {
      const [next] = [...this.sleepers].sort((a, b) => a.at - b.at)
      this.time = Math.max(this.time, next.at)
      next.wake()
    }
    return watched
  }
}

export function folderWith(files: Record<string, string> = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'tidemark-scheduler-'))
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }))
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true })
    writeFileSync(join(folder, name), text)
  }
  return folder
}

/** Runs one turn of a workflow in this thread, and gives its outcome with the steps as they were saved. */
export async function runHere(
  workflow: Workflow<any>,
  { params = {}, ...setting }: Partial<Omit<RunSetting, 'run'>> & { params?: Record<string, string> } = {},
) {
  const steps: Record<string, StoredStep> = {}
  const failedBlocks: unknown[] = []
  /** The steps after each write, at which a crash could leave them. */
  const snapshots: StoredStep[][] = []
  const databases = new Databases()
  const outcome = await runWorkflow(workflow, {
    run: { id: '1', params, scheduledAt: 0, interval: null, file: null } as RunSetting['run'],
    turn: 1,
    steps: [],
    waits: [],
    earlier: [],
    stateDir: tmpdir(),
    clock: systemClock,
    log: silentLog,
    signal: new AbortController().signal,
    draining: new AbortController().signal,
    guard: () => () => {},
    secrets: new Secrets(process.env),
    replay: { run: () => Promise.reject(new Error('No replay here')), appends: async () => false },
    databases,
    store: {
      async saveSteps(saved) {
        for (const step of saved) steps[step.name] = JSON.parse(JSON.stringify(step))
        snapshots.push(Object.values(steps))
      },
      saveFailedBlock: async (block) => void failedBlocks.push(block),
      hasSucceeded: async () => false,
    },
    ...setting,
  }).finally(() => databases.close())
  const statuses = Object.fromEntries(Object.values(steps).map(({ name, status }) => [name, status]))
  return { error: null, waits: [], ...outcome, steps, statuses, failedBlocks, snapshots }
}

/** As `runHere`, with a new turn at once whenever the run waits. */
export async function runToEnd(workflow: Workflow<any>, setting: Parameters<typeof runHere>[1] = {}) {
  let turn = await runHere(workflow, setting)
  while (turn.status === 'waiting') {
    turn = await runHere(workflow, { ...setting, steps: Object.values(turn.steps), waits: turn.waits })
  }
  return turn
}

export function eventually<T>(check: () => T | Promise<T>, timeout = 60_000) {
  return vi.waitFor(check, { timeout, interval: 100 })
}

export function isAlive(pid: number) {
  try {
    // An orphan that nobody has reaped still takes signals.
    return !/^\d+ \(.*\) Z/.test(readFileSync(`/proc/${pid}/stat`, 'utf8'))
  } catch {
    return false
  }
}

export const MAIN = resolve('dist/services/cli/main.js')

export function tidemark(cwd: string, args: string[], env: Record<string, string> = {}) {
  return new Promise<{ status: number; stdout: string; stderr: string }>((done) => {
    execFile(process.execPath, [MAIN, ...args], { cwd, env: { ...process.env, ...env } }, (error, stdout, stderr) =>
      done({ status: Number(error?.code ?? 0), stdout, stderr }),
    )
  })
}

export async function json(cwd: string, args: string[], env: Record<string, string> = {}) {
  return JSON.parse((await tidemark(cwd, ['workflow', ...args, '--json'], env)).stdout)
}

/** A command left running, and killed when the test ends. */
export function background(cwd: string, args: string[], env: Record<string, string> = {}) {
  const child = spawn(process.execPath, [MAIN, ...args], { cwd, env: { ...process.env, ...env } })
  const started = { child, stderr: '', exit: once(child, 'close').then(([status]) => status) }
  child.stdout.resume()
  child.stderr.on('data', (text) => {
    started.stderr += text
  })
  onTestFinished(async () => {
    child.kill('SIGKILL')
    await started.exit
  })
  return started
}

export async function startScheduler(cwd: string, args: string[] = [], env: Record<string, string> = {}) {
  const started = background(cwd, ['scheduler', '--port', '0', ...args], env)
  const url = await eventually(() => {
    const found = /"url":"(.*?)"/.exec(started.stderr)
    if (!found) throw new Error(`The scheduler has not started: ${started.stderr}`)
    return found[1]
  })
  const api = async (path: string, body?: object): Promise<any> => {
    const post = { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) }
    return (await fetch(`${url}/api/${path}`, body && post)).json()
  }
  return Object.assign(started, { url, api, metrics: async () => (await fetch(`${url}/metrics`)).text() })
}

export function moduleOf(name: string, options: string, steps: string) {
  return `import { param, workflow } from 'tidemark'\nexport default workflow('${name}', ${options}, (w) => {\n${steps}\n})\n`
}
