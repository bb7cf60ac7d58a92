/** The examples in the manual are compiled, and run against the output printed under them. */
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { replay } from 'tidemark'
import { testDriver } from 'tidemark/testing'
import { afterAll, describe, expect, it } from 'vitest'
import { tsc } from '../support/tsc.js'

const IMPORTS =
  "import { agg, count, hopping, param, schema, session, sliding, sqlQuery, topology, tumbling } from 'tidemark'"

const project = mkdtempSync(join(tmpdir(), 'tidemark-docs-'))
afterAll(() => rmSync(project, { recursive: true }))
mkdirSync(join(project, 'tests'))
for (const name of ['node_modules', 'schemas', 'topologies']) symlinkSync(resolve(name), join(project, name))

function write(name: string, text: string): string {
  writeFileSync(join(project, name), text)
  return join(project, name)
}

function blocksOf(page: string) {
  const text = readFileSync(`docs/${page}.md`, 'utf8')
  return [...text.matchAll(/^```(.*)\n([\s\S]*?)^```$/gm)].map(({ 1: kind, 2: code, index }) => ({
    kind,
    code,
    name: `${page.replace('/', '-')}-line-${text.slice(0, index).split('\n').length}`,
  }))
}

const asTopology = (name: string, lines: string[]) =>
  write(`tests/${name}.ts`, [IMPORTS, "export default topology('example', (t) => {", ...lines, '})'].join('\n'))

describe.each([
  ['reference/operators', 'counts'],
  ['concepts/tables', 'revenue'],
])('docs/%s.md', (page, sink) => {
  const blocks = blocksOf(page)
  const [whole, ...examples] = blocks.filter(({ kind }) => kind === 'ts')
  const blockOf = (kind: string) => blocks.find((block) => block.kind === kind)!.code
  const sources = [...blockOf('ts sources').matchAll(/^const (\w+).*/gm)]
  const types = blockOf('ts sources').match(/^type .*/gm)!
  const wholePath = write(`tests/${whole.name}.ts`, whole.code)

  it('opens with a topology that can run live', async () => {
    expect((await testDriver((await import(wholePath)).default)).output(sink).rows()).toEqual([])
  })

  for (const example of examples) {
    const used = sources.filter(([, name]) => new RegExp(`\\b${name}\\b`).test(example.code))
    const path = asTopology(example.name, [...types, ...used.map(([line]) => line), example.code])
    it(example.name, async () => {
      const inputs = used.map(([, name]) => [name, write(`${name}.jsonl`, blockOf(`jsonl ${name}`))])
      const out = join(project, 'out.jsonl')
      await replay((await import(path)).default, { in: Object.fromEntries(inputs), out: { out } })
      expect(readFileSync(out, 'utf8')).toBe(blocks[blocks.indexOf(example) + 1].code)
    })
  }
})

describe('docs/guides/testing.md', async () => {
  for (const { kind, name, code } of blocksOf('guides/testing'))
    if (kind === 'ts') await import(write(`tests/${name}.ts`, code))
})

it('every example compiles', () => {
  const fragments = [
    ...blocksOf('concepts/time'),
    ...blocksOf('reference/databases').filter(({ kind }) => kind === 'ts query'),
  ]
  for (const { name, code } of fragments) asTopology(name, [code])
  write('package.json', '{ "type": "module" }')
  const config = {
    extends: resolve('tsconfig.json'),
    compilerOptions: { noEmit: true, rootDir: '/' },
    include: ['tests', resolve('services/**/*.d.ts')],
  }
  expect(tsc('-p', write('tsconfig.json', JSON.stringify(config)))).toBe('')
})
