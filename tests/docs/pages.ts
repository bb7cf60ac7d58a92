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
}

export const markdownIn = (folder: string, recursive: boolean): string[] =>
  readdirSync(folder, { recursive, encoding: 'utf8' })
    .filter((name) => name.endsWith('.md'))
    .map((name) => join(folder, name))
    .sort()

export const MANUAL = markdownIn('docs', true)

const FENCED = /^( *)```(.*)\n([\s\S]*?)^\1```$/gm

export const proseOf = (page: string): string => readFileSync(page, 'utf8').replace(FENCED, '')

function blocksIn(page: string): Block[] {
  const text = readFileSync(page, 'utf8')
  return [...text.matchAll(FENCED)].map(({ 1: indent, 2: info, 3: indented, index }) => {
    const [language, label] = info.split(' ')
    const code = indented.replace(new RegExp(`^${indent}`, 'gm'), '')
    const file = label?.includes('.') ? label : /^\/\/ (\S+\.ts)\n/.exec(code)?.[1]
    return { place: `${page}:${text.slice(0, index).split('\n').length}`, language, label, file, code }
  })
}

/** A page's blocks, after those that set up what it takes for granted. */
export function blocksOf(page: string): Block[] {
  const given = page.replace(/^(docs\/)?/, 'tests/docs/given/')
  return [...(existsSync(given) ? blocksIn(given) : []), ...blocksIn(page)]
}
