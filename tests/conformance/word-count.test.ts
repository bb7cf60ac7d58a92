import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import wordCount from '../../topologies/word-count.js'
import { replayed } from '../support/replayed.js'

const at = (name: string) => join(process.env.DATA ?? '', 'cascading-impatient', name)
const linesOf = (name: string) => readFileSync(at(name), 'utf8').trim().split('\n').slice(1)
const inputs = (documents: string) => ({ documents: at(documents), 'stop-words': at('en.stop') })

it('word-count gives what splitting at the tutorial’s separators gives', async () => {
  const stops = new Set(['', ...linesOf('en.stop')])
  const words = linesOf('rain.txt').flatMap((line) =>
    line
      .split('\t')[1]
      .toLowerCase()
      .split(/[ [\](),.]/),
  )
  const [rows] = await replayed(wordCount, inputs('rain.txt'), 'counts')
  expect(rows.flatMap(({ word, count }) => Array(count).fill(word))).toEqual(
    words.filter((word) => !stops.has(word)).sort(),
  )
  expect(rows).toContainEqual({ word: 'rain', count: 5 })
})

it('the bad row fails the replay, or is trapped and changes no count', async () => {
  const spoilt = inputs('rain-with-bad-row.txt')
  await expect(replayed(wordCount, spoilt, 'counts')).rejects.toThrow(/rain-with-bad-row.txt.*7.*no text/s)
  const [rows, rejects] = await replayed(wordCount, spoilt, 'counts', 'rejects')
  expect(rejects).toMatchObject([{ line: 7, raw: 'zoink\tnull' }])
  expect([rows]).toEqual(await replayed(wordCount, inputs('rain.txt'), 'counts'))
})
