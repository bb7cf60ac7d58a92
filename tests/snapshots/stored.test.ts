/** `fixtures/format-N` is the first hour of the scenario, saved by the release that brought that format. MAKE_FIXTURE=1 writes the present one. */
import { replay } from 'tidemark'
import { expect, it } from 'vitest'
import { SNAPSHOT_FORMAT } from '../../services/snapshot/snapshot-files.js'
import { scratch } from '../stream/support.js'
import everyState from './every-state.js'
import { comparable, minute, rowsIn, SINKS, scenario } from './support.js'

const FIXTURES = 'tests/snapshots/fixtures'

it.each(Array.from({ length: SNAPSHOT_FORMAT }, (_, at) => `format-${at + 1}`))('goes on from %s', async (name) => {
  const { files } = scenario(scratch(), 60)
  const [first, second, whole] = [files(0, 60), files(60, 120), files(0, 120)]
  const isMade = process.env.MAKE_FIXTURE && name === `format-${SNAPSHOT_FORMAT}`
  await replay(everyState, { ...first, until: minute(60), saveState: isMade ? `${FIXTURES}/${name}` : scratch() })
  await replay(everyState, { ...second, fromState: `${FIXTURES}/${name}` })
  await replay(everyState, whole)
  for (const sink of SINKS) {
    const expected = comparable(rowsIn(whole.out[sink]))
    expect(expected.length).toBeGreaterThan(2)
    expect(comparable([...rowsIn(first.out[sink]), ...rowsIn(second.out[sink])]), sink).toEqual(expected)
  }
})
