import { expect, it } from 'vitest'
import { Random } from '../../dev/random.js'
import { PartnerTimes } from '../../services/engine/operators/partner-times.js'
import { SECOND_INPUT } from '../../services/engine/runs/block.js'
import { EntryBuffer } from '../../services/engine/runs/entry-buffer.js'

function show(partners: PartnerTimes, input: number, records: { time: number; key: string }[]) {
  const buffer = new EntryBuffer()
  for (const { time, key } of records) {
    buffer.open({ time, lane: 0, seq: 0, rest: '' }, key, input)
    buffer.close()
  }
  for (const block of buffer.seal()) partners.note(block)
}

it.each([
  { count: 50_000, leastShare: 0.9 },
  { count: 75_000, leastShare: 0.7 },
])('never denies one of $count records that wait, and rules out most keys that have none', ({ count, leastShare }) => {
  const random = new Random(count)
  const partners = new PartnerTimes()
  show(partners, 0, Array(5 * count).fill({ time: 0, key: 'common' }))
  const rare = Array.from({ length: count }, (_, time) => ({ time, key: `k${time}` }))
  const senders: (typeof rare)[] = [[], [], []]
  for (const record of rare) random.pick(senders).push(record)
  for (const sent of senders) show(partners, SECOND_INPUT, sent)

  let [absent, ruledOut] = [0, 0]
  for (let time = 0; time < count; time += 10) {
    const near = time + random.int(-200, 200)
    const isThere = near >= 0 && near < count && Math.abs(near - time) <= 100
    const hasNone = partners.hasNone(SECOND_INPUT, `k${near}`, time - 100, time + 100)
    if (isThere) expect(hasNone, `key ${near} at ${time}`).toBe(false)
    else absent++
    if (hasNone) ruledOut++
  }
  expect(ruledOut / absent).toBeGreaterThan(leastShare)
})
