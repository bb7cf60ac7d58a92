import { mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { expect, it, onTestFinished } from 'vitest'
import { tsc } from '../support/tsc.js'

it('row types are inferred, and mistakes do not compile', () => {
  expect(tsc('-p', 'tests/types')).toBe('')
})

it('the public declarations hold no `any`', () => {
  const folder = mkdtempSync(join(tmpdir(), 'tidemark-types-'))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  expect(tsc('--emitDeclarationOnly', '--noCheck', '--removeComments', '--outDir', folder)).toBe('')
  const files = new Set(['index', 'testing'].map((name) => join(folder, 'services', `${name}.d.ts`)))
  for (const file of files) {
    const text = readFileSync(file, 'utf8')
    expect(text.replace(/(["']).*?\1/g, ''), file).not.toMatch(/\bany\b/)
    for (const [, path] of text.matchAll(/["'](\.[^"']*)\.js["']/g)) files.add(join(dirname(file), `${path}.d.ts`))
  }
  expect(files.size).toBeGreaterThan(20)
})
