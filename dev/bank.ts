import { agg, topology } from 'tidemark'

export type Transfer = { from: string; to: string; cents: number }

/** Money only moves between accounts, so every total must be 0. */
export default topology('job', (t) => {
  const transfers = t.source<Transfer>('transfers')
  const sums = (side: 'from' | 'to') =>
    transfers
      .map((transfer) => ({ account: transfer[side], cents: transfer.cents }))
      .groupBy('account')
      .aggregate(side, { cents: agg.sum('cents') })
  sums('to')
    .outerJoin('balances', sums('from'), { on: 'account', as: 'debit' })
    .map(({ cents, debit }) => ({ balance: (cents ?? 0) - (debit?.cents ?? 0), credit: cents ?? 0 }))
    .groupBy()
    .aggregate('total', { total: agg.sum('balance'), moved: agg.sum('credit') })
    .to('totals')
})
