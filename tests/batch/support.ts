// Commands and threads run from dist/, so build first.
import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import { onTestFinished } from 'vitest'

const MAIN = resolve('dist/services/cli/main.js')
export const SAMPLES = resolve('topologies/samples')

export interface Outcome {
  readonly status: number | null
  readonly stdout: string
  readonly stderr: string
}

/** A folder that lasts for one test, in which commands run. */
export class Folder {
  readonly path = mkdtempSync(join(tmpdir(), 'tidemark-batch-'))

  constructor(files: Record<string, string | Uint8Array> = {}) {
    onTestFinished(() => rmSync(this.path, { recursive: true, force: true }))
    for (const [name, content] of Object.entries(files)) this.write(name, content)
  }

  at(name: string): string {
    return join(this.path, name)
  }

  write(name: string, content: string | Uint8Array): string {
    mkdirSync(dirname(this.at(name)), { recursive: true })
    writeFileSync(this.at(name), content)
    return this.at(name)
  }

  read(name: string): string {
    return readFileSync(this.at(name), 'utf8')
  }

  /** `line` is split at its spaces. */
  start(
    line: string,
    env: Record<string, string> = {},
  ): { child: ChildProcessWithoutNullStreams; ended: Promise<Outcome> } {
    const child = spawn(process.execPath, [MAIN, ...line.split(' ')], {
      cwd: this.path,
      env: { ...process.env, ...env },
    })
    onTestFinished(() => void child.kill('SIGKILL'))
    const texts = { stdout: '', stderr: '' }
    for (const name of ['stdout', 'stderr'] as const) {
      child[name].setEncoding('utf8').on('data', (text) => (texts[name] += text))
    }
    child.stdin.on('error', () => {})
    return { child, ended: once(child, 'close').then(([status]) => ({ status, ...texts })) }
  }

  run(line: string, input = '', env: Record<string, string> = {}): Promise<Outcome> {
    const { child, ended } = this.start(line, env)
    child.stdin.end(input)
    return ended
  }

  /** The standard output of a command that must succeed. */
  async output(line: string, input = ''): Promise<string> {
    const { status, stdout, stderr } = await this.run(line, input)
    if (status !== 0) throw new Error(`tidemark ${line} exited with ${status}: ${stderr}`)
    return stdout
  }
}

export function jsonLinesOf(text: string) {
  return text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line))
}
