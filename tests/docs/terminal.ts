/** A reader's terminal in a page's project. */
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { connect } from 'node:net'
import { hostname } from 'node:os'
import { delimiter, join } from 'node:path'
import { transformSync } from 'esbuild'
import { expect, vi } from 'vitest'
import { USER_ENV } from '../install/support.js'
import { addressesIn, type Redirects, redirect, strangeAddressesIn } from './addresses.js'
import { CTRL_C, commandsOf, isJob, needsServer, unknownProgramsIn } from './commands.js'
import { TEST_COMMAND } from './coverage.js'
import type { Block } from './pages.js'
import { write } from './project.js'
import { exampleOf, isScript } from './typescript.js'

/** The servers that stand for a reader's. */
export interface Surroundings {
  readonly redirects: Redirects
  readonly env: NodeJS.ProcessEnv
  /** Does what the surroundings would do while this command runs. */
  accompany(command: string): Promise<void>
}

type Process = ReturnType<Terminal['start']>

const PATIENCE = { timeout: 60_000, interval: 200 }

/** What differs from run to run in a transcript, and with it the width of its columns. */
const steady = (text: string): string =>
  text
    .replace(/[0-9a-f]{8}-[0-9a-f-]{27} +(\S+)/g, (all, host) =>
      ['laptop', hostname()].includes(host) ? 'WORKER' : all,
    )
    .replace(/kept at \S+/g, 'kept at TIME')
    .replace(/(?<=\S) {2,}/g, '  ')

const isListening = (port: number): Promise<boolean> =>
  new Promise((resolve) => {
    const socket = connect(port, '127.0.0.1', () => socket.end(() => resolve(true))).on('error', () => resolve(false))
  })

/** With no `surroundings`, it passes over whatever needs a server. */
export class Terminal {
  private env: NodeJS.ProcessEnv
  private job?: Process
  private readonly servers: Process[] = []

  constructor(
    private readonly folder: string,
    private readonly page: readonly Block[],
    private readonly surroundings?: Surroundings,
  ) {
    this.env = {
      // The developer's own variables could name a real cluster.
      ...Object.fromEntries(Object.entries(USER_ENV).filter(([name]) => !/^(TIDEMARK_|KUBE|HELM_|PG)/.test(name))),
      ...surroundings?.env,
      PATH: join(folder, 'node_modules/.bin') + delimiter + (surroundings?.env.PATH ?? USER_ENV.PATH),
      PWD: folder,
    }
    // A command may use a file before the page shows it.
    for (const { file, code } of page) if (file) write(folder, file, this.redirected(code))
  }

  async follow(block: Block): Promise<void> {
    if (block.language === 'sh') return this.enterAll(block)
    const { path, code } =
      block.language === 'ts'
        ? exampleOf(this.folder, block, this.page)
        : { path: block.file ?? `example.${block.language}`, code: block.code }
    const saved = write(this.folder, path, this.redirected(code))
    if (!(block.isGiven && block.file)) this.env.EXAMPLE = saved
    if (isScript(block) && (this.surroundings || addressesIn(code).length === 0)) await this.runScript(block)
  }

  /** Stops whatever was left running. */
  async close(): Promise<void> {
    await Promise.all([this.stopJob(), ...this.servers.map((server) => server.stop('SIGKILL'))])
  }

  private redirected(text: string): string {
    return this.surroundings ? redirect(text, this.surroundings.redirects) : text
  }

  private async enterAll(block: Block): Promise<void> {
    const { place, label, shown, isGiven } = block
    const commands = commandsOf(block).filter((command) => command !== TEST_COMMAND)
    const runnable = commands.filter((command) => this.surroundings || (label !== 'live' && !needsServer(command)))
    if (isGiven && runnable.length < commands.length) return
    const fails = label === 'fails' || (shown?.label === 'stderr' && shown.code.startsWith('tidemark: '))

    const attempt = async (): Promise<true> => {
      const ended: Process[] = []
      for (const command of runnable) {
        const status = fails && command === commands.at(-1) ? 1 : 0
        const started = await this.enter(command, status === 0 && isJob(command))
        if (started === undefined) continue
        expect(await started.exited, `${place}: ${command}\n${started.stdout}${started.stderr}`).toBe(status)
        ended.push(started)
      }
      if (shown === undefined || runnable.length < commands.length) return true
      const printed = ended.map(({ stdout }) => stdout).join('')
      if (shown.label === 'stderr') expect(ended.at(-1)!.stderr, shown.place).toContain(shown.code)
      else if (shown.language === 'console') expect(steady(printed), shown.place).toBe(steady(shown.code))
      else expect(printed, shown.place).toBe(shown.code)
      return true
    }
    // What is still running may not have written everything yet.
    const isUnderWay = this.job !== undefined || this.servers.length > 0
    if (isUnderWay && shown && !fails) await vi.waitFor(attempt, PATIENCE)
    else await attempt()
  }

  /** Gives the process, unless it is left running. */
  private async enter(command: string, isLeftRunning: boolean): Promise<Process | undefined> {
    expect([...strangeAddressesIn(command), ...unknownProgramsIn(command)], command).toEqual([])
    const line = this.redirected(command).replace(/ &$/, '')
    if (command === CTRL_C) await this.stopJob()
    else if (isLeftRunning) await this.startJob(line, command.includes('--watch') ? 'output' : 'readyz')
    else if (command.endsWith(' &')) await this.startServer(line)
    else if (/^(export|cd) /.test(command)) {
      const shell = this.start(`${line} && env -0`)
      expect(await shell.exited, shell.stderr).toBe(0)
      const variables = [...shell.stdout.matchAll(/([^=\0]+)=([^\0]*)\0/g)]
      this.env = Object.fromEntries(variables.map(([, name, value]) => [name, value]))
    } else {
      const started = this.start(line)
      await Promise.all([started.exited, this.surroundings?.accompany(command)])
      return started
    }
  }

  private async runScript({ code, place }: Block): Promise<void> {
    expect(strangeAddressesIn(code), place).toEqual([])
    write(this.folder, 'script.mjs', transformSync(this.redirected(code), { loader: 'ts' }).code)
    if (code.includes('SIGTERM')) return this.startJob('node script.mjs', 'output')
    const script = this.start('node script.mjs')
    expect(await script.exited, `${place}\n${script.stderr}`).toBe(0)
  }

  /** A reader runs one job at a time, so this stops the last. */
  private async startJob(line: string, sign: 'readyz' | 'output'): Promise<void> {
    await this.stopJob()
    const job = this.start(`exec ${line}`)
    this.job = job
    const isReady = async () =>
      sign === 'output'
        ? job.stdout !== ''
        : (await fetch(`http://127.0.0.1:${this.env.TIDEMARK_PORT}/readyz`).catch(() => undefined))?.ok
    await this.waitFor(job, isReady)
  }

  private async stopJob(): Promise<void> {
    const { job } = this
    this.job = undefined
    if (job) expect(await job.stop('SIGTERM'), `${job.line}\n${job.stderr}`).toBe(0)
  }

  /** It is ready when it listens on the first address that its command names. */
  private async startServer(line: string): Promise<void> {
    const server = this.start(`exec ${line}`)
    this.servers.push(server)
    await this.waitFor(server, () => isListening(Number(/127\.0\.0\.1:(\d+)/.exec(line)![1])))
  }

  private async waitFor(started: Process, isReady: () => Promise<boolean | undefined>): Promise<void> {
    const ready = await vi.waitUntil(async () => started.hasEnded() || isReady(), PATIENCE).catch(() => false)
    expect(ready && !started.hasEnded(), `${started.line} did not get ready:\n${started.stderr}`).toBe(true)
  }

  private start(line: string) {
    const options = { cwd: this.env.PWD, env: this.env }
    const child = spawn('bash', ['-o', 'pipefail', '-c', line], { ...options, stdio: ['ignore', 'pipe', 'pipe'] })
    const exited = once(child, 'close').then(([status, signal]): number | string => status ?? signal)
    const started = {
      line,
      stdout: '',
      stderr: '',
      exited,
      hasEnded: () => child.exitCode !== null || child.signalCode !== null,
      stop(signal: NodeJS.Signals) {
        child.kill(signal)
        return exited
      },
    }
    for (const name of ['stdout', 'stderr'] as const)
      child[name].setEncoding('utf8').on('data', (text) => (started[name] += text))
    return started
  }
}
