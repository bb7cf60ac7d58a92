import { parseSchema } from '../../avro/parse.js'
import { jsonPrinter } from '../../json/print.js'
import { LF } from '../read/lines.js'
import type { FormatWriter } from '../write/contract.js'
import { enclosed } from '../write/frames.js'

export const jsonLinesWriter: FormatWriter = {
  encoder({ schema }) {
    const print = jsonPrinter(schema && parseSchema(schema))
    return (row, out) => {
      print(row, out)
      out.byte(LF)
    }
  },
  framings: async () => () => enclosed(''),
}

/** Every row is encoded with a comma before it, and the file drops the first. */
export const jsonArrayWriter: FormatWriter = {
  encoder({ schema }) {
    const print = jsonPrinter(schema && parseSchema(schema))
    return (row, out) => {
      out.utf8(',\n')
      print(row, out)
    }
  },
  framings: async () => () => {
    let blocks = 0
    return enclosed('[', '\n]\n', (rows) => (blocks++ === 0 ? rows.subarray(1) : rows))
  },
}
