/** Keeps the first rows of each sink for showing, in the order in which its output has them. */
import { WINDOW_FIELDS } from '../../engine/aggregates/result-rows.js'
import type { Plan } from '../../engine/plan/plan.js'
import { planOutput } from '../../formats/files/output.js'
import { beginPart, bufferOf, endPart, forEachLabelled } from '../../formats/files/write/labels.js'
import { driver as fileDriver } from './file-sink.js'
import type { EncodeRow, Ports, SinkPort } from './ports.js'

const FIRST_ROWS = 10

/** `row` is a line of JSON. `topic` is what the sink's function named for it, if it has one. */
export type OnFirstRow = (sink: string, row: string, topic: string | undefined) => void

/** Each row travels with a label that shows it. The drivers have no URL, so one thread does all. */
export function withPreview(plan: Plan, ports: Ports, onFirstRow: OnFirstRow): Ports {
  return {
    ...ports,
    sinks: ports.sinks.map(labelling),
    async open() {
      const outputs = await ports.open()
      const writers = outputs.writers.map((writer, at): typeof writer => {
        if (at >= plan.sinks.length) return writer
        let count = 0
        return {
          write(bytes, start, end) {
            const rows = bufferOf(bytes, start, end)
            forEachLabelled(rows, (label, from, to) => {
              const space = label.indexOf(' ')
              if (count++ < FIRST_ROWS)
                onFirstRow(plan.sinks[at].name, label.slice(space + 1), label.slice(0, space) || undefined)
              writer.write(rows, from, to, 1)
            })
          },
        }
      })
      return { ...outputs, writers }
    },
  }
}

function labelling({ driver, setup }: SinkPort): SinkPort {
  const encoders: SinkPort['driver']['encoders'] = async (_, sink) => {
    const asJson = planOutput({ binding: '-', formatName: 'jsonl', schema: sink.schema?.avro, times: WINDOW_FIELDS })
    const [shown, own] = [await fileDriver.encoders(asJson, sink), await driver.encoders(setup, sink)]
    return (origin) => {
      const [show, encode] = [shown(origin), own(origin)]
      const both: EncodeRow = (row, out, stamp, address) => {
        const start = out.length
        try {
          const label = beginPart(out)
          out.utf8(`${address?.topic ?? ''} `)
          show(row, out, stamp)
          endPart(out, label)
          const body = beginPart(out)
          encode(row, out, stamp, address)
          endPart(out, body)
        } catch (error) {
          out.length = start
          throw error
        }
      }
      return Object.assign(both, { takeGuarded: encode.takeGuarded })
    }
  }
  return { driver: { encoders }, setup }
}
