import { readdirSync, readFileSync } from 'node:fs'
import { Command } from 'commander'
import { expect, it } from 'vitest'
import { runTidemark } from '../../dev/workers.js'

const NAMES = readdirSync('services/cli/commands').map((file) => file.replace(/\.ts$/, ''))
const withDescendants = (command: Command): Command[] => [command, ...command.commands.flatMap(withDescendants)]
const pathOf = (command: Command): string => (command.parent ? `${pathOf(command.parent)} ` : '') + command.name()

it('lists every command, and has an example', async () => {
  const { stdout } = await runTidemark(['--help'])
  expect([...stdout.matchAll(/^ {2}([a-z-]+) {2,}/gm)].map(([, name]) => name).sort()).toEqual([...NAMES].sort())
  expect(stdout).toMatch(/^Examples?:\n {2}tidemark /m)
})

it('prints the version of its package', async () => {
  const { version } = JSON.parse(readFileSync('package.json', 'utf8'))
  expect((await runTidemark(['--version'])).stdout).toBe(`${version}\n`)
})

it.each(NAMES)('has an example for %s and each of its subcommands', async (name) => {
  const top = new Command('tidemark').command(name)
  const { define } = await import(`../../dist/services/cli/commands/${name}.js`)
  define(top)
  for (const command of withDescendants(top)) {
    let help = ''
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp()
    expect(help.split(/^Examples?:$/m)[1] ?? '', pathOf(command)).toContain(pathOf(command))
  }
})
