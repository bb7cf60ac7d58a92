/** Every example in the manual is compiled and run, as far as it can be with no server. README.md here has the rules. */
import { resolve } from 'node:path'
import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { parse as parseYaml } from 'yaml'
import { tsc } from '../support/tsc.js'
import { type Block, blocksOf, MANUAL } from './pages.js'
import { projectFor, workspace, write } from './project.js'
import { commandsOf, parse, Terminal } from './shell.js'
import { exampleOf, isTest, runExample } from './typescript.js'

const root = workspace()
const checkout = resolve('.')
const modules: string[] = []

/** What is checked of a block that is neither TypeScript nor shell. Any other language fails. */
const CHECKS: Record<string, (block: Block) => unknown> = {
  json: ({ code }) => JSON.parse(code),
  jsonl: ({ code }) =>
    code
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line)),
  yaml: ({ code }) => parseYaml(code),
  csv: ({ file }) => expect(file).toBeDefined(),
  proto: ({ file }) => expect(file).toBeDefined(),
  sql: ({ file }) => expect(file).toBeDefined(),
  text: holdsNoCode,
  '': holdsNoCode,
}

function holdsNoCode({ code, place }: Block): void {
  expect(code, `${place} needs its language`).not.toMatch(/^(import |export |(npx )?tidemark )|\bt\.(source|table)\(/m)
}

describe.each(['README.md', ...MANUAL].filter((page) => blocksOf(page).length > 0))('%s', async (page) => {
  const blocks = blocksOf(page)
  const folder = projectFor(root, page, blocks)
  const terminal = new Terminal(folder)
  // A page's tests are imported to be collected, so the types that they import must be there by then.
  const generating = blocks.filter(({ code }) => /^(npx )?tidemark schema types\n$/.test(code))
  for (const block of generating) await terminal.follow(block, undefined)

  for (const [at, block] of blocks.entries()) {
    if (block.language !== 'ts') {
      it(block.place, async () => {
        if (block.language !== 'sh') {
          expect(Object.keys(CHECKS), 'a language that these tests do not know').toContain(block.language)
          CHECKS[block.language](block)
        }
        if (!generating.includes(block)) await terminal.follow(block, blocks[at + 1])
      })
      continue
    }
    const example = exampleOf(folder, block, blocks)
    modules.push(example.path)
    if (!isTest(example)) it(block.place, () => runExample(folder, example, blocks))
    else
      describe(block.place, async () => {
        beforeAll(() => process.chdir(folder))
        afterAll(() => process.chdir(checkout))
        await import(example.path)
      })
  }
})

it('compiles every example', () => {
  const compilerOptions = {
    strict: true,
    noEmit: true,
    skipLibCheck: true,
    target: 'ES2023',
    module: 'NodeNext',
    types: ['node'],
  }
  const config = { compilerOptions, files: modules }
  expect(tsc('-p', write(root, 'tsconfig.json', JSON.stringify(config)))).toBe('')
})

describe('the check of commands', () => {
  const block = (code: string): Block => ({ place: 'a page', language: 'sh', code })

  it('splits lines into words as a shell does', () => {
    expect(commandsOf(block(`a 'b c' \\\n  --d="e f" && g | h # i\n`))).toEqual([['a', 'b c', '--d=e f'], ['g'], ['h']])
  })

  it.each(['run candles --broker x', 'run', 'workflow histroy', 'replay candles --threads many', 'rnu candles'])(
    'refuses tidemark %s',
    (line) => expect(parse(line.split(' '))).rejects.toThrow(),
  )

  it('refuses a program that it does not know, and output that differs', async () => {
    const terminal = new Terminal(root)
    await expect(terminal.follow(block('tidemrak run candles\n'), undefined)).rejects.toThrow('do not know')
    await expect(terminal.follow(block('cat package.json\n'), { ...block('{}'), language: 'text' })).rejects.toThrow()
  })
})
