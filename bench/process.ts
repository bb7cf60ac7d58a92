/** A measured process. Its CPU time and peak memory come from Linux's /proc. */
import { spawn } from 'node:child_process'
import { readFileSync } from 'node:fs'

export type Usage = {
  readonly seconds: number
  readonly cpuSeconds: number
  /** The peak of `RssAnon`, which is the resident set less mapped files. */
  readonly megabytes: number
}

const TICKS_A_SECOND = 100
const SAMPLE_MS = 20
const STOP_MS = 30_000

export class Measured {
  readonly exited: Promise<number | null>
  readonly startedAt = performance.now()
  status: number | null | undefined
  output = ''
  private readonly child
  private cpuSeconds = 0
  private megabytes = 0
  private endedAt: number | undefined

  constructor(readonly command: readonly string[]) {
    this.child = spawn(command[0], command.slice(1), { stdio: ['ignore', 'pipe', 'pipe'] })
    for (const stream of [this.child.stdout, this.child.stderr]) {
      stream.on('data', (text) => {
        this.output = (this.output + text).slice(-65_536)
      })
    }
    const timer = setInterval(() => this.sample(), SAMPLE_MS)
    this.exited = new Promise((resolve) => {
      this.child.on('close', (status) => {
        clearInterval(timer)
        this.endedAt = performance.now()
        this.status = status
        resolve(status)
      })
    })
  }

  get pid(): number {
    return this.child.pid!
  }

  private sample(): void {
    try {
      const resident = /RssAnon:\s*(\d+)/.exec(readFileSync(`/proc/${this.pid}/status`, 'latin1'))
      this.megabytes = Math.max(this.megabytes, Number(resident?.[1] ?? 0) / 1024)
      this.cpuSeconds = cpuSecondsOf(`/proc/${this.pid}`)
    } catch {
      // It has just ended.
    }
  }

  usage(): Usage {
    if (this.status === undefined) this.sample()
    const { cpuSeconds, megabytes } = this
    return { seconds: ((this.endedAt ?? performance.now()) - this.startedAt) / 1000, cpuSeconds, megabytes }
  }

  failure(): Error {
    return new Error(
      `${this.command.slice(0, 4).join(' ')} … ended with status ${this.status}:\n${this.output.slice(-8000)}`,
    )
  }

  async finished(): Promise<Usage> {
    if ((await this.exited) !== 0) throw this.failure()
    return this.usage()
  }

  /** After SIGTERM, Node writes the profiles that it was asked for. */
  async stop(signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    this.child.kill(signal)
    const timer = setTimeout(() => this.child.kill('SIGKILL'), STOP_MS)
    await this.exited
    clearTimeout(timer)
  }
}

/** Of a process or thread, by its folder under /proc. */
export function cpuSecondsOf(folder: string): number {
  const fields = readFileSync(`${folder}/stat`, 'latin1').split(') ')[1].split(' ')
  return (Number(fields[11]) + Number(fields[12])) / TICKS_A_SECOND
}
