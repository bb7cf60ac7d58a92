/** What can be told of a page's commands without running them. */
import { createRequire } from 'node:module'
import { Command } from 'commander'
import { addressesIn } from './addresses.js'
import type { Block } from './pages.js'

/** These are run even with no server. */
const LOCAL_PROGRAMS = 'cat cd chmod cp echo export grep mkdir printf sed sort sqlite3 tidemark touch'.split(' ')
/** These are started only by the slow tests. */
export const SERVER_PROGRAMS = 'curl diff helm jq kcat kubectl make node npm npx prometheus psql'
  .split(' ')
  .concat('prometheus-pushgateway', 'promtool')
/** The surroundings put their own on the PATH. */
const STAND_INS = ['docker']
/** In a page under given/, the line that stops the job. */
export const CTRL_C = '^C'

const ON_KAFKA =
  /^(run|load|dump|verify|status|rescale|rebuild|reset|skip|dead-letters|late|snapshot(?! show))\b|--check|=kafka:/
const UNTIL_STOPPED = /^(run(?!.*--bounded)|scheduler)\b|--watch\b/
/** Vitest would transform every module that a command imports, which takes seconds. */
const loadBuilt = createRequire(import.meta.url)

/** The lines of a block of shell, with no comments. */
export const commandsOf = ({ language, code }: Block): string[] =>
  language !== 'sh'
    ? []
    : code
        .replace(/ *\\\n */g, ' ')
        .split('\n')
        .map((line) => line.replace(/(^| +)# .*/, '').replace(/^npx (?=tidemark )/, ''))
        .filter((line) => line !== '')

/** The programs of a line, each with its arguments. */
function callsIn(command: string): string[][] {
  const calls: string[][] = [[]]
  for (const [word] of command.matchAll(/(?:'[^']*'|"[^"]*"|\$\([^)]*\)|\S)+/g)) {
    const call = calls.at(-1)!
    if (['&&', '&', '|'].includes(word)) calls.push([])
    else if (call.length > 0 || !/^\w+=/.test(word)) call.push(word.replace(/'([^']*)'|"([^"]*)"/g, '$1$2'))
  }
  return calls.filter((words) => words.length > 0)
}

const tidemarkCallsIn = (command: string): string[][] =>
  callsIn(command).flatMap(([program, ...args]) => (program === 'tidemark' ? [args] : []))

export const unknownProgramsIn = (command: string): string[] =>
  callsIn(command)
    .map(([program]) => program)
    .filter((program) => ![...LOCAL_PROGRAMS, ...SERVER_PROGRAMS, ...STAND_INS, CTRL_C].includes(program))

/** Whether it is a `tidemark` command that goes on until it is stopped. */
export const isJob = (command: string): boolean =>
  tidemarkCallsIn(command).some((args) => UNTIL_STOPPED.test(args.join(' ')))

export const needsServer = (command: string): boolean =>
  addressesIn(command).length > 0 ||
  /s3:\/\/|^cd /.test(command) ||
  isJob(command) ||
  callsIn(command).some(([program]) => !LOCAL_PROGRAMS.includes(program)) ||
  tidemarkCallsIn(command).some((args) => ON_KAFKA.test(args.join(' ')) || args[0] === 'init')

/** Gives the arguments to the command's own parser, with its action taken out. It throws what the command would. */
export async function checkArguments(command: string): Promise<void> {
  for (const [name, ...args] of tidemarkCallsIn(command.replace(/ < \S+/, ''))) {
    const program = new Command('tidemark').exitOverride().configureOutput({ writeErr() {} })
    const { define } = loadBuilt(`../../dist/services/cli/commands/${name}.js`)
    define(program.command(name))
    const disarm = (each: Command): void => {
      if (each.commands.length === 0 || each.registeredArguments.length > 0) each.action(() => {})
      each.commands.forEach(disarm)
    }
    disarm(program)
    await program.parseAsync([name, ...args], { from: 'user' })
  }
}
