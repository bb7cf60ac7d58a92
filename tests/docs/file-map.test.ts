/** The architecture page and the guide for contributors name files, and must follow when those move. */
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { expect, it } from 'vitest'

const architecture = readFileSync('docs/architecture.md', 'utf8')

const foldersIn = (path: string) =>
  readdirSync(path, { withFileTypes: true }).flatMap((entry) => (entry.isDirectory() ? `${path}${entry.name}/` : []))

it('the file map has every folder of services, and a file in it to read first', () => {
  const mapped: string[] = []
  let top = ''
  for (const [, indent, name, first] of architecture.matchAll(/^( {2}| {4})(\S+\/) .*?(\S+\.(?:tsx?|md))?$/gm)) {
    if (indent.length === 2) top = `services/${name}`
    const folder = indent.length === 2 ? top : top + name
    mapped.push(folder)
    if (first) expect(readdirSync(folder)).toContain(first)
  }
  const folders = foldersIn('services/').flatMap((folder) => [folder, ...foldersIn(folder)])
  expect(mapped.toSorted()).toEqual(folders.toSorted())
})

it.each(['docs/architecture.md', 'CONTRIBUTING.md'])('every path in %s exists', (page) => {
  const paths = [...readFileSync(page, 'utf8').matchAll(/`([\w/-]+(?:\/|\.ts|\.mjs))`/g)].map(([, path]) => path)
  expect(paths.length).toBeGreaterThan(10)
  expect(paths.filter((path) => !existsSync(path) && !existsSync(`services/${path}`))).toEqual([])
})
