import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import { onTestFinished, vi } from 'vitest'
import { silentLog } from '../../services/engine/log.js'
import type { StepRecord } from '../../services/engine/workflows.js'
import { type Clock, onAbort, systemClock } from '../../services/scheduler/clock.js'
import { type RunSetting, runWorkflow } from '../../services/scheduler/runner.js'
import { Databases } from '../../services/scheduler/steps/databases.js'
import type { Workflow } from '../../services/scheduler/types.js'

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

/** Runs a workflow in this thread, and gives its outcome with the steps as they were saved. */
export async function runHere(
  workflow: Workflow<any>,
  setting: Partial<RunSetting> & { params?: Record<string, string> } = {},
) {
  const steps: Record<string, StepRecord> = {}
  const failedBlocks: unknown[] = []
  const databases = new Databases()
  const outcome = await runWorkflow(workflow, {
    run: { id: '1', params: setting.params ?? {}, scheduledAt: 0 } as RunSetting['run'],
    earlier: [],
    stateDir: tmpdir(),
    clock: systemClock,
    log: silentLog,
    signal: new AbortController().signal,
    replay: () => Promise.reject(new Error('No replay here')),
    databases,
    store: {
      saveSteps: async (saved) => void Object.assign(steps, Object.fromEntries(saved.map((step) => [step.name, step]))),
      saveFailedBlock: async (block) => void failedBlocks.push(block),
    },
    ...setting,
  }).finally(() => databases.close())
  const statuses = Object.fromEntries(Object.values(steps).map(({ name, status }) => [name, status]))
  return { ...outcome, steps, statuses, failedBlocks }
}

export function eventually<T>(check: () => T | Promise<T>) {
  return vi.waitFor(check, { timeout: 60_000, interval: 100 })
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
