/** Every example in the manual is compiled, and run if it needs no server. README.md here has the rules. */
import { resolve } from 'node:path'
import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { describeWith } from '../support/programs.js'
import { tsc } from '../support/tsc.js'
import { checkArguments, commandsOf } from './commands.js'
import { type Block, blocksOf, PAGES } from './pages.js'
import { projectFor, workspace, write } from './project.js'
import { Terminal } from './terminal.js'
import { checkExample, exampleOf, isTest } from './typescript.js'

const root = workspace()
const checkout = resolve('.')
const modules: string[] = []

for (const page of PAGES) {
  const blocks = blocksOf(page)
  describeWith(blocks.some(({ code }) => code.includes('sqlite3 ')) ? ['sqlite3'] : [], page, async () => {
    const folder = projectFor(root, page, blocks)
    const terminal = new Terminal(folder, blocks)
    // A page's tests are imported to be collected, so the types that they import must be there by then.
    const generating = blocks.filter(({ code }) => /^(npx )?tidemark schema types\n$/.test(code))
    for (const block of generating) await terminal.follow(block)

    for (const block of blocks.filter((each) => !generating.includes(each))) {
      const example = block.language === 'ts' ? exampleOf(folder, block, blocks) : undefined
      if (example) modules.push(example.path)
      if (example && isTest(block))
        describe(block.place, async () => {
          beforeAll(() => process.chdir(folder))
          afterAll(() => process.chdir(checkout))
          await import(example.path)
        })
      else
        it(block.place, async () => {
          if (example) await checkExample(folder, example, blocks)
          if (!block.isGiven) for (const command of commandsOf(block)) await checkArguments(command)
          await terminal.follow(block)
        })
    }
  })
}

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
  const block = (code: string, language = 'sh'): Block => ({ place: 'a page', language, code })
  const follow = (each: Block) => new Terminal(root, []).follow(each)

  it.each(['run candles --broker x', 'run', 'workflow histroy', 'replay candles --threads many', 'rnu candles'])(
    'refuses tidemark %s',
    (line) => expect(checkArguments(`tidemark ${line}`)).rejects.toThrow(),
  )

  it('refuses a command that fails, also before a pipe, and output that differs', async () => {
    await follow(block('cat package.json | cat\n'))
    await expect(follow(block('cat absent | cat\n'))).rejects.toThrow('absent')
    await expect(follow({ ...block('cat package.json\n'), label: 'fails' })).rejects.toThrow('expected +0 to be 1')
    await expect(follow({ ...block('cat package.json\n'), shown: block('{}', 'text') })).rejects.toThrow('{}')
  })
})
