/** No example of the manual is left out by all tests. */
import { expect, it } from 'vitest'
import { unrunIn } from './coverage.js'
import { type Block, blocksOf, MANUAL, PAGES, proseOf } from './pages.js'

it.each(PAGES)('every example of %s is run', (page) => {
  expect(unrunIn(blocksOf(page))).toEqual([])
})

it('has no block that is marked in a way which these tests miss', () => {
  const unseen = /```|~~~|<pre\b|\n\n( {4}|\t)\S/
  expect(['README.md', ...MANUAL].filter((page) => unseen.test(proseOf(page)))).toEqual([])
})

const block = (language: string, code: string, more?: Partial<Block>): Block => ({
  place: 'p',
  language,
  code,
  ...more,
})
const fragment = block('ts', "t.source('a').to('b')\n")
const replay = block('sh', 'tidemark replay $EXAMPLE --in a=a.csv --out b=-\n')

it.each<[string, Block[], string]>([
  ['a topology that nothing replays', [fragment], 'no command or test'],
  ['the first of two, if only the last is replayed', [{ ...fragment }, fragment, replay], 'no command or test'],
  ['a source that nothing reads', [block('ts', "const a = t.source('a')\n", { label: 'sources' })], 'no command'],
  [
    'a file that nothing reads',
    [block('csv', 'a\n', { file: 'b.csv' }), block('sh', 'tidemark replay a --in a=a.csv\n')],
    'no command or test',
  ],
  ['output with no command', [block('text', 'Done.\n')], 'no command or test'],
  ['a command in a block with no language', [block('', '$ tidemark status job\n')], 'no command or test'],
  ['values that nothing installs', [block('yaml', 'replicas: 2\n')], 'no command or test'],
  ['another program', [block('sh', 'cat a | terraform apply\n')], 'terraform'],
  ['another broker', [block('sh', 'tidemark run job --brokers localhost:9092,broker:9092\n')], 'broker:9092'],
  ['another URL', [block('sh', 'export A=https://example.com/a\n')], 'https://example.com'],
  ['a bare host', [block('sh', 'curl example.com\n')], 'example.com'],
  ['a path outside the project', [block('sh', 'touch /etc/a\n')], '/etc/'],
  ["a script's address", [block('ts', "import { run } from 'tidemark'\nrun('a', 'broker:9092')\n")], 'broker:9092'],
])('finds %s', (_, page, complaint) => {
  expect(unrunIn(page)).toEqual([expect.stringContaining(complaint)])
})
