import { topology } from 'tidemark'

/** Both sides' whole rows wait in the join, since the map may read any field. */
export default topology('payments', (t) => {
  const source = (name: string) =>
    t.source<{ account: string; ts: string; note: string }>(name, { time: 'ts' }).convert({ ts: 'number' })
  source('orders')
    .join('pairs', source('payments'), { on: 'account', as: 'payment', within: ['0s', '1m'] })
    .map(({ account, ts, note, payment }) => ({
      account,
      ts,
      paidAt: payment.ts,
      notes: note.slice(-12) + payment.note.slice(-12),
    }))
    .to('paid')
})
