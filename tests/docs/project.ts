/** Each page gets a project folder of its own, with the files that the page shows. */
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import { afterAll } from 'vitest'
import { MAIN } from '../../dev/workers.js'
import type { Block } from './pages.js'

const TEMPLATE = ['data', 'schemas', 'topologies'].map((name) => [`services/cli/template/${name}`, name])
const CHECKOUT = ['helm', 'schemas', 'topologies'].map((name) => [name, name])

/** A folder for projects, in which Tidemark and what the examples import are installed. It lasts as long as the suite. */
export function workspace(): string {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'tidemark-docs-')))
  afterAll(() => rmSync(root, { recursive: true }))
  write(root, 'package.json', '{ "type": "module" }')
  mkdirSync(join(root, 'node_modules'))
  symlinkSync(resolve('.'), join(root, 'node_modules/tidemark'))
  for (const name of ['@types', 'kafkajs', 'smtp-server', 'vitest'])
    symlinkSync(resolve('node_modules', name), join(root, 'node_modules', name))
  mkdirSync(join(root, 'node_modules/.bin'))
  symlinkSync(MAIN, join(root, 'node_modules/.bin/tidemark'))
  symlinkSync(resolve('node_modules/.bin/vitest'), join(root, 'node_modules/.bin/vitest'))
  return root
}

export function write(folder: string, name: string, text: string): string {
  const path = resolve(folder, name)
  mkdirSync(dirname(path), { recursive: true })
  writeFileSync(path, text)
  return path
}

/** The start pages and recipes are followed in a new project, and the other pages in a checkout. */
export function projectFor(root: string, page: string, blocks: readonly Block[]): string {
  const folder = join(root, page.replace(/\.md$/, '').replaceAll('/', '-'))
  for (const [from, to] of /^docs\/(start|recipes)\//.test(page) ? TEMPLATE : CHECKOUT)
    cpSync(from, join(folder, to), { recursive: true })
  symlinkSync(join(root, 'node_modules'), join(folder, 'node_modules'))
  for (const { file, code, place } of blocks) {
    if (file === undefined) continue
    const path = join(folder, file)
    if (existsSync(path) && readFileSync(path, 'utf8') !== code.replace(`// ${file}\n`, ''))
      throw new Error(`${place} differs from the ${file} that the reader already has.`)
    write(folder, file, code)
  }
  return folder
}
