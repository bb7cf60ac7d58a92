/** Every relative link in the project's Markdown leads to a file that exists, and to a heading that the file has. */
import { existsSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, it } from 'vitest'
import { MANUAL, markdownIn, proseOf } from './pages.js'

const pages = [
  ...markdownIn('.', false),
  ...MANUAL,
  ...['helm', 'services', 'tests/docs'].flatMap((folder) => markdownIn(folder, true)),
]

/** The anchors that GitHub gives the headings. A heading that is repeated gets a number. */
function anchorsOf(page: string): Set<string> {
  const anchors = new Set<string>()
  for (const [, heading] of proseOf(page).matchAll(/^#+ (.*)$/gm)) {
    const slug = heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, '')
      .replaceAll(' ', '-')
    let anchor = slug
    for (let repeat = 1; anchors.has(anchor); repeat++) anchor = `${slug}-${repeat}`
    anchors.add(anchor)
  }
  return anchors
}

function linksOf(page: string) {
  const targets = [...proseOf(page).matchAll(/\]\(([^)\s]+)\)/g)].map(([, target]) => target)
  return targets
    .filter((target) => !/^\w+:/.test(target))
    .map((target) => {
      const [path, anchor] = target.split('#')
      return { target, anchor, file: path ? join(dirname(page), path) : page }
    })
}

it.each(pages)('%s has no broken link', (page) => {
  const broken = linksOf(page).filter(
    ({ file, anchor }) => !existsSync(file) || (anchor && !anchorsOf(file).has(anchor)),
  )
  expect(broken.map(({ target }) => target)).toEqual([])
})

it('lists every page of the manual in its index', () => {
  const listed = ['docs/README.md', ...linksOf('docs/README.md').map(({ file }) => file)]
  expect(MANUAL.filter((page) => !listed.includes(page))).toEqual([])
})
