import { expect, test } from 'vitest'
import { unknownStatus } from '../../services/stream/group/partition-status.js'
import { StallLog } from '../../services/stream/group/stall-log.js'

test('a partition is blamed for time that stands still only once its records have been read', () => {
  const lines: string[] = []
  const stalls = new StallLog({ info: (_, line) => lines.push(line) } as any)
  const start = Date.UTC(2026, 0, 1)
  const observe = (seconds: number, behind: boolean) => {
    const status = { ...unknownStatus('ads', 1), progress: 5000, watermark: 4000, behind }
    stalls.observe([status], start + 1000 * seconds, () => ({ name: 'ads', idle: 5000 }) as any)
  }
  for (const seconds of [0, 15, 30]) observe(seconds, true)
  expect(lines).toEqual([])
  for (const seconds of [31, 45]) observe(seconds, false)
  expect(lines).toEqual(['Event time stands still, held back by partition 1 of "ads". Its records bring no later time'])
})
