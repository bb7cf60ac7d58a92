import { agg, param, topology } from 'tidemark'

interface Event {
  key: string
  id: string
  ts: number
  side?: string
}

/** One way to keep every record for long. */
export default topology('holders', (t) => {
  const events = t.source<Event>('events', { time: 'ts', grace: 0, closeAfterQuiet: false })
  const sides = () => events.branch({ left: (row) => row.side === 'left' })
  const within = ['-1000h', '1000h'] as const
  const ways: Record<string, () => { to(sink: string): void }> = {
    countDistinct: () => events.groupBy('key').aggregate('held', { n: agg.countDistinct('id') }),
    map: () =>
      events.groupBy('key').process('held', {
        onRecord(row, ctx) {
          const rows = ctx.map<string, Event>('rows')
          rows.set(String(row.ts), row)
          if (row.side) ctx.emit({ n: rows.size })
        },
      }),
    join() {
      const { left, rest } = sides()
      return left.join('held', rest, { on: 'key', as: 'other', within }).map(({ other }) => ({ ts: other.ts }))
    },
  }
  ways[t.param('in', param.string({ default: 'map' }))]().to('out')
})
