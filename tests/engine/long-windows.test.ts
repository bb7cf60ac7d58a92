/** Windows that overlap many times, against gathering each window's rows anew. */
import { agg, hopping, sliding } from 'tidemark'
import { expect, it } from 'vitest'
import { Random } from '../../dev/random.js'
import { windowMath } from '../../services/engine/time/window-math.js'
import { drive, timed } from './support.js'

const sumOfSquares = agg.custom({
  init: () => ({ sum: 0 }),
  add: (state, row: any) => ({ sum: state.sum + row.n ** 2 }),
  merge: (state, other) => Object.assign(state, { sum: state.sum + other.sum }),
  result: (state) => state.sum,
})
const labels = agg.custom({
  init: () => new Set<string>(),
  add: (state, row: any) => state.add(`${row.ts}`.padEnd(60)),
  merge: (state, other) => new Set([...state, ...other]),
  result: (state) => state.size,
})
const columns = { count: agg.count(), most: agg.max('n'), last: agg.last('n'), top: agg.top(2, 'n'), sumOfSquares }

function expected(rows: any[]) {
  return {
    count: rows.length,
    most: Math.max(...rows.map(({ n }) => n)),
    last: rows.at(-1).n,
    top: rows.toSorted((a, b) => b.n - a.n).slice(0, 2),
    sumOfSquares: rows.reduce((sum, { n }) => sum + n * n, 0),
  }
}

function recordsOf(random: Random, count: number, from: number, step: number) {
  let ts = from
  return Array.from({ length: count }, () => {
    ts += step * (random.int(0, 40) === 0 ? random.int(0, 90) : random.int(0, 2))
    return { key: `k${random.int(0, 2)}`, n: random.int(0, 50), ts }
  })
}

async function resultsOf(
  window: any,
  aggregations: any,
  records: any[],
  random: Random,
  look?: (job: any, sent: any[]) => void,
) {
  const { job, out } = await drive(
    (t) => t.source('in', timed).groupBy('key').window(window).aggregate('w', aggregations).to('out'),
    { tasks: random.int(1, 3) },
  )
  for (let at = 0; at < records.length; ) {
    const end = at + random.int(1, 30)
    await job.input('in').send(records.slice(at, end))
    at = end
    if (random.int(0, 2) === 0) await job.crash()
    look?.(job, records.slice(0, end))
  }
  await job.advanceTo(records.at(-1).ts + 400 * 86_400_000)
  return out.take().sort((a, b) => a.windowEnd - b.windowEnd || a.key.localeCompare(b.key))
}

function hoppingResults(window: any, records: any[]) {
  const math = windowMath(window)
  const results: any[] = []
  for (let end = math.nextEnd(records[0].ts); math.startOf(end) <= records.at(-1).ts; end = math.nextEnd(end))
    for (const key of ['k0', 'k1', 'k2']) {
      const windowStart = math.startOf(end)
      const rows = records.filter((row) => row.key === key && row.ts >= windowStart && row.ts < end)
      if (rows.length > 0) results.push({ key, windowStart, windowEnd: end, ...expected(rows) })
    }
  return results
}

it.each(Array.from({ length: 24 }, (_, seed) => seed))(
  'a hopping window has the rows of its stretch: seed %i',
  async (seed) => {
    const random = new Random(seed)
    const hop = random.int(1, 6)
    const window = hopping(hop * random.int(4, 12) + random.int(0, hop - 1), hop, { offset: random.int(0, hop - 1) })
    const records = recordsOf(random, 120, -100, 1)
    const results = await resultsOf(window, columns, records, random, (job, sent) => {
      const open = hoppingResults(window, sent).filter((row) => row.key === 'k0' && row.windowEnd > sent.at(-1).ts)
      expect(job.state('w', 'k0')).toEqual(open)
    })
    expect(results).toEqual(hoppingResults(window, records))
  },
)

it.each([
  ['9h', '1h', 'Australia/Lord_Howe', '2024-04-04', 1],
  ['8h', '1h', 'Europe/Paris', '2024-03-28', 1],
  ['8d', '1d', 'Pacific/Apia', '2011-11-20', 16],
])('%s each %s in %s, as the clocks change', async (size: any, hop: any, zone, from, pace) => {
  const random = new Random(1)
  const window = hopping(size, hop, { zone })
  const records = recordsOf(random, 150, Date.parse(from), pace * 1_700_000)
  expect(await resultsOf(window, columns, records, random)).toEqual(hoppingResults(window, records))
})

it.each([0, 1, 2, 3, 4, 5])('a sliding window has the rows of its stretch: seed %i', async (seed) => {
  const random = new Random(seed)
  const size = random.int(100, 900)
  const records = recordsOf(random, 900, 0, 1)
  const grows = seed % 3 === 0
  const results = await resultsOf(sliding(size), grows ? { ...columns, labels } : columns, records, random)
  const ends = new Map(records.map(({ key, ts }) => [`${key} ${ts}`, { key, windowEnd: ts + 1 }]))
  expect(results).toEqual(
    [...ends.values()]
      .sort((a, b) => a.windowEnd - b.windowEnd || a.key.localeCompare(b.key))
      .map(({ key, windowEnd }) => {
        const windowStart = windowEnd - size
        const rows = records.filter((row) => row.key === key && row.ts >= windowStart && row.ts < windowEnd)
        const own = grows ? { labels: new Set(rows.map(({ ts }) => ts)).size } : {}
        return { key, windowStart, windowEnd, ...expected(rows), ...own }
      }),
  )
})
