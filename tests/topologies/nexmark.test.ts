import { expect, test } from 'vitest'
import { run } from '../../dev/kafka-jars.js'

test("each of Nexmark's queries gives DuckDB's rows", async () => {
  // Eleven seconds of events, which is more than one window.
  const { stdout } = await run(process.execPath, ['dev/run-script.mjs', 'bench/nexmark/replay.ts', '110000'])
  expect(stdout.match(/^q\d+: [1-9]\d* rows, 0 missing and 0 extra$/gm)).toHaveLength(17)
})
