import { expect, test } from 'vitest'
import { Folder, SAMPLES } from '../batch/support.js'

test.each([
  ['prices.csv', []],
  ['prices.parquet', ['hyparquet']],
  ['prices.xlsx', ['fflate']],
  ['s3://lake/prices.csv', ['@aws-sdk']],
])('a replay into %s loads only the library that it needs', async (out, expected) => {
  const line = `replay prices --in trades=${SAMPLES}/stock-trades.csv --out prices=${out}`
  const { stderr } = await new Folder().run(line, '', { NODE_DEBUG: 'esm,module' })
  expect(['hyparquet', 'fflate', '@aws-sdk'].filter((name) => stderr.includes(`node_modules/${name}`))).toEqual(
    expected,
  )
})
