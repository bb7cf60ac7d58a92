import { deepStrictEqual } from 'node:assert'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { parseSchema } from '../../../services/formats/avro/parse.js'
import { parseJson } from '../../../services/formats/json/parse.js'
import { jsonPrinter } from '../../../services/formats/json/print.js'
import { printJson } from '../../../services/formats/json/print-any.js'
import { jsonRowReader } from '../../../services/formats/json/read.js'
import { schemasWithRows } from '../avro/arbitraries.js'
import { written } from '../avro/support.js'

test('every row of every schema comes back from its JSON', () => {
  fc.assert(
    fc.property(schemasWithRows, ({ json, rows }) => {
      const type = parseSchema(json as any)
      const [print, read] = [jsonPrinter(type), jsonRowReader(type)]
      for (const row of rows) deepStrictEqual(read(String(written((out) => print(row, out)))), row)
    }),
    { seed: 4, numRuns: 400 },
  )
})

test('with no schema, printing is JSON.stringify and parsing is JSON.parse, but for integers beyond 2^53', () => {
  const rounded = (value: unknown) =>
    JSON.stringify(value, (_, item) => (typeof item === 'bigint' ? Number(item) : item))
  fc.assert(
    fc.property(
      fc.jsonValue({ stringUnit: 'binary' }),
      fc.string(),
      fc.bigInt(2n ** 53n, 2n ** 70n),
      (value, key, big) => {
        expect(printJson(value)).toBe(JSON.stringify(value))
        const text = `[ ${JSON.stringify(value, null, 1)}, {${JSON.stringify(key)} : -${big}}, ":${big}"]`
        const [first, ...rest] = parseJson(text) as unknown[]
        expect(rounded(first)).toBe(JSON.stringify(value))
        deepStrictEqual(rest, [{ [key]: -big }, `:${big}`])
      },
    ),
    { seed: 5, numRuns: 500 },
  )
})
