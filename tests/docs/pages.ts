/** The manual's pages, and the fenced blocks in them. README.md beside this file says what the tests make of each block. */
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'

export interface Block {
  /** The page and line, as in `docs/guides/lake.md:12`. */
  readonly place: string
  readonly language: string
  /** The word after the language. */
  readonly label?: string
  /** The file of the page's project that it shows. */
  readonly file?: string
  readonly code: string
  /** What the page says that it prints or writes. */
  readonly shown?: Block
  /** It comes from the page under given/. */
  readonly isGiven?: boolean
}

export const markdownIn = (folder: string, recursive: boolean): string[] =>
  readdirSync(folder, { recursive, encoding: 'utf8' })
    .filter((name) => name.endsWith('.md'))
    .map((name) => join(folder, name))
    .sort()

export const MANUAL = markdownIn('docs', true)

const FENCED = /^( *)```(.*)\n([\s\S]*?)^\1```$/gm
const PROMPTED = /^\$ (.*\n)/gm

export const proseOf = (page: string): string => readFileSync(page, 'utf8').replace(FENCED, '')

/** The blocks that start between two positions of a page's text. */
function blocksIn(page: string, from = 0, until = Infinity): Block[] {
  const text = readFileSync(page, 'utf8')
  return [...text.matchAll(FENCED)]
    .filter(({ index }) => index >= from && index < until)
    .map(({ 1: indent, 2: info, 3: indented, index }) => {
      const [language, label] = info.split(' ')
      const code = indented.replace(new RegExp(`^${indent}`, 'gm'), '')
      const file = label?.includes('.') ? label : /^\/\/ (\S+\.ts)\n/.exec(code)?.[1]
      return { place: `${page}:${text.slice(0, index).split('\n').length}`, language, label, file, code }
    })
}

/** A transcript is a block of shell and its output in one. */
function fromTranscript(block: Block): Block {
  const code = [...block.code.matchAll(PROMPTED)].map(([, command]) => command).join('')
  return { ...block, language: 'sh', code, shown: { ...block, code: block.code.replace(PROMPTED, '') } }
}

const isOutputOf = (block: Block, { language, label, file }: Block): boolean =>
  block.shown === undefined &&
  file === undefined &&
  (block.language === 'sh' ? language === 'text' : block.language === 'ts' && language === 'jsonl' && !label)

/** Makes each block of output a part of the block before it. */
function withOutputs(blocks: readonly Block[]): Block[] {
  const joined: Block[] = []
  for (const block of blocks) {
    const last = joined.at(-1)
    if (last && isOutputOf(last, block)) joined[joined.length - 1] = { ...last, shown: block }
    else joined.push(block.language === 'console' ? fromTranscript(block) : block)
  }
  return joined
}

/** A page's blocks, with those that set up what it takes for granted in their places among them. */
export function blocksOf(page: string): Block[] {
  const own = blocksIn(page)
  const given = page.replace(/^(docs\/)?/, 'tests/docs/given/')
  if (!existsSync(given)) return withOutputs(own)

  const headings = [...readFileSync(given, 'utf8').matchAll(/^## (Before|After) `(.+)`$/gm)]
  const givenIn = (from: number, until?: number) =>
    blocksIn(given, from, until).map((block) => ({ ...block, isGiven: true }))
  const places = own.map((block) => [block])
  for (const [at, { 1: side, 2: quoted, index }] of headings.entries()) {
    const found = own.findIndex(({ code }) => code.includes(quoted))
    if (found < 0) throw new Error(`${given} quotes "${quoted}", which no block of ${page} has.`)
    const blocks = givenIn(index, headings[at + 1]?.index)
    if (side === 'Before') places[found].unshift(...blocks)
    else places[own[found + 1] && isOutputOf(own[found], own[found + 1]) ? found + 1 : found].push(...blocks)
  }
  return withOutputs([...givenIn(0, headings[0]?.index), ...places.flat()])
}

export const PAGES = ['README.md', ...MANUAL].filter((page) => blocksIn(page).length > 0)
