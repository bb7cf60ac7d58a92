import { readFileSync } from 'node:fs'
import { testDriver } from 'tidemark/testing'
import { expect, it } from 'vitest'
import { Document, StopWord, WordCount } from '../../schemas/index.js'
import wordCount from '../../topologies/word-count.js'
import { replayed } from '../support/replayed.js'

it('counts the words of the sample', async () => {
  const files = {
    documents: 'topologies/samples/word-count/documents.tsv',
    'stop-words': 'topologies/samples/word-count/stop-words.tsv',
  }
  const [rows] = await replayed(wordCount, files, 'counts')
  const words = readFileSync(files.documents, 'utf8')
    .split(/[\s,.]+/)
    .filter((word) => !/^(doc.*|text|the|a|and|)$/i.test(word))
  expect(rows.flatMap(({ word, count }) => Array(count).fill(word))).toEqual(words.sort())
  expect(words).toHaveLength(140)
})

it('keeps its counts up to date in a live run', async () => {
  const job = await testDriver(wordCount, { partitions: 3 })
  await job.input('stop-words', StopWord).send({ stop: 'the' })
  await job.input('documents', Document).send({ doc_id: '1', text: 'The tide, the Tide!' })
  await job.crash()
  await job.input('documents', Document).send({ doc_id: '2', text: 'Marée: tide' })
  expect(Object.fromEntries(job.output('counts', WordCount).table())).toEqual({
    tide: { word: 'tide', count: 3n },
    marée: { word: 'marée', count: 1n },
  })
})
