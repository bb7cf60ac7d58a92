import { param, topology } from 'tidemark'
import { Payment, RecentPayments, VelocityAlert } from '../schemas/index.js'

/** Raises an alert when a card is used `limit` times within `span`, and clears it once the card has rested that long. */
export default topology('card-velocity', (t) => {
  const limit = t.param('limit', param.integer({ default: 5 }))
  const span = t.param('span', param.duration({ default: '5m' }))

  t.source('payments', Payment, { time: 'ts', grace: '5s', closeAfterQuiet: '1m' })
    .groupBy('card')
    .process('velocity', {
      state: RecentPayments,
      output: VelocityAlert,
      onRecord({ card, ts }, ctx) {
        const { times, alerted } = ctx.state ?? { times: [], alerted: false }
        const recent = [...times.filter((time) => time >= ts - span), ts].slice(-limit)
        const tooMany = recent.length === limit
        if (tooMany && !alerted) ctx.emit({ card, ts, status: 'raised', since: recent[0] })
        ctx.state = { times: recent, alerted: alerted || tooMany }
        ctx.setTimer('rested', ts + span)
      },
      onTimer(_id, ctx) {
        if (ctx.state?.alerted) ctx.emit({ ...ctx.key, ts: ctx.time, status: 'cleared', since: ctx.time - span })
        ctx.state = undefined
      },
    })
    .to('alerts', VelocityAlert)
})
