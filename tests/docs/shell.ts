/**
 * Follows a page's shell blocks. No shell reads them, so a command that is meant for a reader's cluster cannot be run by
 * mistake: each is split into words here, and only the programs below are ever started.
 */
import { readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { isAbsolute, join } from 'node:path'
import { Command } from 'commander'
import Database from 'libsql'
import { expect } from 'vitest'
import { type Started, startTidemark } from '../../dev/workers.js'
import type { Block } from './pages.js'
import { write } from './project.js'

/** Programs that are not ours, or that tests/install and tests/helm run. */
const OTHER_PROGRAMS = ['cd', 'curl', 'docker', 'git', 'helm', 'jq', 'kubectl', 'make', 'node', 'npm', 'npx']
const KAFKA_COMMANDS = /^(run|load|dump|verify|status|rescale|rebuild|reset|skip|dead-letters|late|snapshot(?! show))\b/
const KAFKA_FLAGS = /--brokers|--check|=kafka:/
/** These reach another server, go on until they are stopped, or are run by tests/install. */
const NEVER_RUN = /^(scheduler|init|build)\b|s3:\/\/|--(registry|pushgateway|watch)\b/
const READERS_BROKERS = 'localhost:9092'
/** Vitest would transform every module that a command imports, which takes seconds. */
const loadBuilt = createRequire(import.meta.url)

/** The commands of a block, each as its words. In a block of output, they are the lines after a prompt. */
export function commandsOf({ language, code }: Block): string[][] {
  const lines = code.replaceAll('\\\n', ' ').split('\n')
  const typed = language === 'sh' ? lines : lines.flatMap((line) => /^\$ (.*)/.exec(line)?.[1] ?? [])
  return typed.flatMap((line) => {
    const commands: string[][] = [[]]
    for (const [word] of line.matchAll(/(?:'[^']*'|"[^"]*"|\$\([^)]*\)|\S)+/g)) {
      if (word.startsWith('#')) break
      if (['&&', '&', '|'].includes(word)) commands.push([])
      else commands.at(-1)!.push(word.replace(/'([^']*)'|"([^"]*)"/g, '$1$2'))
    }
    return commands.filter((words) => words.length > 0)
  })
}

/** Gives the arguments to the command's own parser, with its action taken out. It throws what the command would. */
export async function parse([name, ...args]: readonly string[]): Promise<void> {
  const program = new Command('tidemark').exitOverride().configureOutput({ writeErr() {} })
  const { define } = loadBuilt(`../../dist/services/cli/commands/${name}.js`)
  define(program.command(name))
  const disarm = (command: Command): void => {
    if (command.commands.length === 0 || command.registeredArguments.length > 0) command.action(() => {})
    command.commands.forEach(disarm)
  }
  disarm(program)
  await program.parseAsync([name, ...args], { from: 'user' })
}

/** A reader's terminal in a project. With `brokers`, it also runs the commands that need Kafka. */
export class Terminal {
  private readonly env: Record<string, string> = { TIDEMARK_PORT: '0' }
  private readonly jobs: Started[] = []

  constructor(
    private readonly folder: string,
    private readonly brokers?: string,
  ) {}

  /** Runs a block, and compares what it prints with the block of text that follows it, if there is one. */
  async follow(block: Block, next: Block | undefined): Promise<void> {
    const shown = block.language === 'sh' && next?.language === 'text' ? next : undefined
    const fails = shown?.label === 'stderr' && shown.code.startsWith('tidemark: ')
    const attempt = async (): Promise<void> => {
      const results = []
      for (const words of commandsOf(block)) results.push(await this.enter(words, block.language === 'sh'))
      const ran = results.filter((result) => result !== undefined)
      for (const { status, stderr } of ran) expect(status, `${block.place}\n${stderr}`).toBe(fails ? 1 : 0)
      if (shown === undefined || results.at(-1) === undefined) return
      if (shown.label === 'stderr') expect(ran.at(-1)!.stderr, shown.place).toContain(shown.code)
      else expect(ran.map(({ stdout }) => stdout).join(''), shown.place).toBe(shown.code)
    }
    // What a running job has written is read until it is all there.
    if (this.jobs.length > 0 && shown)
      await expect.poll(() => attempt().then(() => 'done'), { timeout: 60_000, interval: 500 }).toBe('done')
    else await attempt()
  }

  /** Stops the jobs that were left running. */
  async close(): Promise<void> {
    for (const job of this.jobs) {
      expect(await job.kill('SIGTERM'), job.stderr).toBe(0)
    }
  }

  /** Gives undefined for a command that was only checked. */
  private async enter(given: readonly string[], mayRun: boolean) {
    const words = given.map((word) => word.replace(READERS_BROKERS, this.brokers ?? READERS_BROKERS))
    const [program, ...args] = words.slice(
      words.findIndex((word, at) => !/^\w+=/.test(word) && !(word === 'npx' && words[at + 1] === 'tidemark')),
    )
    const printed = (stdout = '') => ({ status: 0 as number | string, stdout, stderr: '' })
    const read = (name: string) => readFileSync(join(this.folder, name), 'utf8')
    switch (program) {
      case 'tidemark':
        return this.tidemark(args.slice(0, args.includes('<') ? args.indexOf('<') : undefined), mayRun)
      case 'cat':
        return printed(args.map(read).join(''))
      case 'touch':
        write(this.folder, args[0], '')
        return printed()
      case 'sqlite3': {
        const database = new Database(join(this.folder, args[0]))
        database.exec(read(args[2]))
        database.close()
        return printed()
      }
      case 'export': {
        const [, name, value] = /^(\w+)=(.*)/.exec(args[0])!
        if (value.startsWith('sqlite:') || value === this.brokers) this.env[name] = value
        return printed()
      }
      case 'make':
        expect(readFileSync('Makefile', 'utf8')).toMatch(new RegExp(`^${args[0]}:`, 'm'))
        return undefined
      default:
        expect(OTHER_PROGRAMS, 'a program that these tests do not know').toContain(program)
        return undefined
    }
  }

  private async tidemark(args: readonly string[], mayRun: boolean) {
    await parse(args)
    const line = args.join(' ')
    const leavesFolder = args
      .map((arg) => arg.split('=').at(-1)!)
      .some((path) => isAbsolute(path) && path !== '/dev/null')
    const needsKafka = KAFKA_COMMANDS.test(line) || KAFKA_FLAGS.test(line)
    if (!mayRun || leavesFolder || NEVER_RUN.test(line) || (needsKafka && this.brokers === undefined)) return undefined
    const started = startTidemark(args, { cwd: this.folder, env: this.env })
    if (args[0] === 'run') return void this.jobs.push(started)
    return { status: await started.exited, stdout: started.stdout, stderr: started.stderr }
  }
}
