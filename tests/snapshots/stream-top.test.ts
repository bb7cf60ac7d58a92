import { join } from 'node:path'
import { replay } from 'tidemark'
import { expect, it } from 'vitest'
import { Random } from '../../dev/random.js'
import { runTidemark } from '../../dev/workers.js'
import { duck } from '../lake/support.js'
import { scratch, setUpJob, until } from '../stream/support.js'
import { describeKafka } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'
import bestBids from './best-bids.js'
import { minute, rowsIn, writeRows } from './support.js'

const BEST_BIDS = 'tests/snapshots/best-bids.ts'

describeKafka('the top of a stream', () => {
  const kafka = useKafka()

  it('keeps its leaders and their ties from a replay to live, and through a rescale', {
    timeout: 120_000,
  }, async () => {
    const folder = scratch()
    const random = new Random(1)
    // Later bids bring new lots, whose shapes the snapshot has not seen.
    const bids = random.list(600, (at) => ({
      ts: minute(at),
      lot: random.int(0, 10 + Math.floor(at / 20)),
      price: random.int(1, 6),
    }))
    const upTo = (count: number) => writeRows(join(folder, `bids-${count}.jsonl`), bids.slice(0, count))
    const [state, best] = [join(folder, 'state'), join(folder, 'best.jsonl')]
    await replay(bestBids, { in: { bids: upTo(200) }, out: { best }, until: minute(200), saveState: state })

    const job = await setUpJob<string>(kafka, { bids: 1 }, { best: 1 })
    const byPlace = (rows: any[]) => Object.fromEntries(rows.map((row) => [`${row.lot} ${row.rank}`, row]))
    const runOver = async (from: number, to: number, ...flags: string[]) => {
      await job.send('bids', 0, ...bids.slice(from, to))
      const worker = job.spawn(BEST_BIDS, ...flags)
      const expected = await duck(
        `SELECT lot::int lot, row_number() OVER (PARTITION BY lot ORDER BY price DESC, ts)::int rank, price::int price,
         'at ' || ts note FROM '${upTo(to)}' QUALIFY rank <= 3`,
      )
      await until(async () => byPlace([...rowsIn(best), ...(await job.rows('best'))])).toEqual(byPlace(expected))
      expect(await worker.kill('SIGTERM'), worker.stderr).toBe(0)
    }
    await runOver(200, 400, '--from-state', state, '--tasks', '3')
    await runTidemark(['rescale', BEST_BIDS, '--brokers', kafka.brokers, '--app-id', job.appId, '--tasks', '5'])
    await runOver(400, 600)
  })
})
