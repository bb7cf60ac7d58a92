import { agg, topology, tsv } from 'tidemark'
import { Document, StopWord, WordCount } from '../schemas/index.js'

const WORD = /[\p{L}\p{N}]+(?:'\p{L}+)*/gu

/** How often each word occurs, but for those on a stop list. Live, the counts are a table that keeps changing. */
export default topology('word-count', (t) => {
  const stopWords = t.table('stop-words', StopWord, { key: 'stop', format: tsv() })

  t.source('documents', Document, { format: tsv() })
    .assert(({ text }) => text !== 'null', 'the export has no text for this document')
    .flatMap(({ text }) => (text.toLowerCase().match(WORD) ?? []).map((word) => ({ word })))
    .antiJoin('not-stopped', stopWords, { on: { word: 'stop' } })
    .groupBy('word')
    .aggregate('words', { count: agg.count() })
    .to('counts', WordCount)
})
