import { test } from 'vitest'
import { describeWith } from '../support/programs.js'
import { checkPairs, LOCAL } from './pairs.js'

describeWith(['fastavro'], 'every pair of formats', () => {
  test.each(Object.keys(LOCAL))('values from %s arrive equal, or are refused with their place', (from) =>
    checkPairs(LOCAL, from, Object.keys(LOCAL)),
  )
})
