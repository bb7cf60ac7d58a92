import { readFileSync } from 'node:fs'
import { gunzipSync } from 'node:zlib'
import { expect, test } from 'vitest'
import { trades, writeCsv } from '../../dev/market-data.js'
import { Random } from '../../dev/random.js'
import { RangeMerger } from '../../services/batch/range-merger.js'
import { type ResultBlock, rangesOf } from '../../services/batch/result-ranges.js'
import { byTimeAndKey, EntryCursor } from '../../services/engine/runs/block.js'
import { EntryBuffer } from '../../services/engine/runs/entry-buffer.js'
import { createArena, Spill } from '../../services/store/spill.js'
import { Folder } from './support.js'

/** Each row is a line that sorts as its entry does. Some rows are there twice. */
function randomResults(random: Random, spill: Spill, runs: number) {
  const lines: string[] = []
  const blocks: ResultBlock[] = []
  const buffer = new EntryBuffer(byTimeAndKey)
  for (let run = 0; run < runs; run++) {
    for (let time = 100; time < 999; time += random.int(0, 5)) {
      for (let count = random.int(1, 6); count > 0; count--) {
        const key = random.pick(['', 'a', 'b', 'c'])
        const line = `${time} ${key} ${'x'.repeat(time % 7 === 0 ? 200 : time % 5)}\n`
        buffer.open({ time, lane: 0, seq: 0, rest: '' }, key, 0).utf8(line)
        buffer.close()
        lines.push(line)
      }
      if (time < 994 && random.chance(0.7)) continue
      buffer.lend((block) => {
        const [first, last] = EntryCursor.bounds(block)
        blocks.push({ extent: spill.put(block), first, last })
      })
    }
  }
  return { lines, blocks }
}

test.each([1, 2, 3, 4, 5, 6])('ranges give every row once, and in order (seed %i)', (seed) => {
  const spill = new Spill(createArena(seed % 2 === 0 ? 0 : 2 ** 20))
  const { lines, blocks } = randomResults(new Random(seed), spill, seed)
  const ranges = rangesOf(blocks, 9000 * seed)!
  const merger = new RangeMerger(spill)
  const merged = ranges.flatMap((range) => {
    const { bytes, ends } = merger.merge(range)
    return Array.from(ends, (end, row) => String(Buffer.from(bytes.subarray(ends[row - 1] ?? 0, end))))
  })
  spill.close()
  expect(ranges.length).toBeGreaterThan(3)
  expect(merged).toEqual(lines.sort())
})

test('blocks that overlap too much for the memory are not cut into ranges', () => {
  const { blocks } = randomResults(new Random(1), new Spill(createArena(2 ** 22)), 20)
  expect(rangesOf(blocks, 8000)).toBeUndefined()
})

const TOPOLOGY = `import { agg, avroFile, schema, topology } from 'tidemark'
const Sized = schema({ type: 'record', name: 'Sized', fields: [{ name: 'ts', type: 'double' }, { name: 'symbol', type: 'string' }] })
export default topology('compressed', (t) => {
  const rows = t.source('trades').convert({ ts: 'number' })
  const kept = rows.groupBy('ts', 'symbol').aggregate('counts', { n: agg.count() })
  for (const [name, from] of [['copied', rows], ['kept', kept]]) {
    from.to(name)
    for (const codec of ['snappy', 'zstandard']) from.to(name + codec, Sized, { format: avroFile({ codec }) })
  }
})`

test('compressed files have the same bytes on any threads, and with any memory', async () => {
  const folder = new Folder({ 'compressed.ts': TOPOLOGY })
  writeCsv(folder.at('trades.csv'), [...trades(80_000, 100)])
  const files = ['copied', 'kept'].flatMap((name) => [`${name}.csv.gz`, `${name}snappy.avro`, `${name}zstandard.avro`])
  const outputs = files.map((file) => `--out ${file.split('.')[0]}=${file}`).join(' ')
  const replayed = async (flags: string) => {
    const { status, stderr } = await folder.run(`replay compressed.ts --in trades=trades.csv ${outputs} ${flags}`)
    expect(status, stderr).toBe(0)
    return files.map((file) => readFileSync(folder.at(file)))
  }
  const alone = await replayed('--threads 1')
  const shared = await replayed('--threads 3 --memory 32m')
  expect(files.filter((_, at) => !alone[at].equals(shared[at]))).toEqual([])
  for (const at of [0, 3]) expect(String(gunzipSync(shared[at])).trimEnd().split('\n')).toHaveLength(80_001)
})
