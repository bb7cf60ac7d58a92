/** Which test runs each example of a page. */
import { basename, dirname } from 'node:path'
import { addressesIn, strangeAddressesIn } from './addresses.js'
import { commandsOf, needsServer, unknownProgramsIn } from './commands.js'
import { type Block, blocksOf, PAGES } from './pages.js'
import { declarationsFor, isScript, isTest, statementsOf } from './typescript.js'

/** The README names it, and it is under way whenever a page is followed. */
export const TEST_COMMAND = 'make test'

/** tests/install/project.test.ts follows it with a real install, and fails if it has a block more. */
const TUTORIAL = 'docs/start/tutorial.md'

/** The pages that tests/slow/manual-live.test.ts follows. The quick tests run all of the others. */
export const LIVE_PAGES = PAGES.filter((page) => page !== TUTORIAL && blocksOf(page).some(isLive))

function isLive(block: Block): boolean {
  return block.label === 'live' || addressesIn(block.code).length > 0 || commandsOf(block).some(needsServer)
}

/** No example, but a map of the source, which file-map.test.ts compares with it. */
const isFileMap = ({ place, code }: Block): boolean =>
  place.startsWith('docs/architecture.md:') && code.startsWith('services/\n')

/** Whether a command or a test uses the file that a block shows. */
function isFileUsed({ file }: Block, page: readonly Block[]): boolean {
  if (file === undefined) return false
  const commands = page.flatMap(commandsOf).filter((command) => /^(tidemark|sqlite3) /.test(command))
  const name = basename(file).replace(/\.ts$/, '')
  const use = file.startsWith('topologies/')
    ? new RegExp(`\\b(replay|run) +${name}(?!\\S)`)
    : new RegExp(file.startsWith('schemas/') ? 'schema types' : `[ =]${file}(?!\\S)`)
  return (
    commands.some((command) => use.test(command)) ||
    page.some((each) => isTest(each) && each.code.includes(`/${name}.js'`)) ||
    // A delivery, which a workflow finds by the marker beside it.
    page.flatMap(commandsOf).includes(`touch ${dirname(file)}/_SUCCESS`)
  )
}

/** Whether a command uses `$EXAMPLE` while that is still this block. */
function isExampleUsed(block: Block, page: readonly Block[]): boolean {
  const later = page.slice(page.indexOf(block) + 1).filter((each) => !(each.isGiven && each.file))
  const next = later.findIndex(({ language }) => language !== 'sh')
  return later.slice(0, next < 0 ? undefined : next).some(({ code }) => code.includes('$EXAMPLE'))
}

function isRun(block: Block, page: readonly Block[]): boolean {
  const replayed = page.filter(({ language, shown }) => language === 'ts' && shown)
  const declarations = replayed.flatMap((each) => declarationsFor(each, page))
  if (block.language === 'ts' && block.label === 'sources')
    return statementsOf(block).every((statement) => declarations.includes(statement))
  if (block.language === 'jsonl' && block.label && !block.file)
    return declarations.some((statement) => statement.startsWith(`const ${block.label} `))
  if (block.language === 'ts' && (isTest(block) || isScript(block) || block.shown)) return true
  return isFileMap(block) || isFileUsed(block, page) || isExampleUsed(block, page)
}

/** What keeps a page's examples from being run, each with its place. */
export function unrunIn(page: readonly Block[]): string[] {
  return page.flatMap((block) => {
    const { place, language, code, isGiven } = block
    if (place.startsWith(TUTORIAL) && language === 'sh') return []
    if (language !== 'sh' && !isGiven && !isRun(block, page)) return `${place}: no command or test uses this block`
    const commands = commandsOf(block)
    const strange = (isScript(block) ? [code] : commands).flatMap(strangeAddressesIn)
    return [
      ...commands.flatMap(unknownProgramsIn).map((program) => `${place}: the tests do not start ${program}`),
      ...strange.map((address) => `${place}: nothing stands for ${address}`),
    ]
  })
}
