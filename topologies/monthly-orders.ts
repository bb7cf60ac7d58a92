import { appendFileSync, renameSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { param, type RunContext, workflow } from 'tidemark'
import { generateOrders } from './samples/orders.js'

interface Order {
  id: number | bigint
  customer: string
  cents: number | bigint
}

const params = { blockSize: param.integer({ default: 100 }) }

type Run = RunContext<{ blockSize: number }>

/** The first day of a month, counted from the one in which the run was scheduled. */
function monthStart({ date }: Run, months: number): string {
  const [year, month] = date.split('-').map(Number)
  return new Date(Date.UTC(year, month - 1 + months)).toISOString().slice(0, 10)
}

const sample = (run: Run): string => `sqlite:${join(run.folder, 'sample.db')}`
const report = (run: Run): string => join(run.folder, `orders-${monthStart(run, -1).slice(0, 7)}.jsonl`)
const draft = (run: Run): string => `${report(run)}.part`

const lineOf = ({ id, customer, cents }: Order): string =>
  `{"id":${id},"customer":${JSON.stringify(customer)},"cents":${cents}}\n`

export default workflow(
  'monthly-orders',
  {
    description: "Writes last month's orders with their customers",
    group: 'order-management',
    schedule: { cron: '0 0 5 1 * ?' },
    overdueAfter: '1h',
    params,
  },
  (w) => {
    const source = w.call('choose-database', {
      repeatable: true,
      async run(step) {
        if (step.hasConnection('orders')) return 'orders'
        step.log('TIDEMARK_CONNECTION_ORDERS is not set, so this run reads a generated sample.')
        for (const statement of generateOrders(monthStart(step, -1), 3000)) await step.query(sample(step), statement)
        return sample(step)
      },
    })

    w.sql<Order>('orders', {
      after: source,
      connection: (run) => run.output(source),
      query: `
        select orders.id, customers.name as customer, orders.cents
        from orders join customers on customers.id = orders.customer_id
        where orders.placed_on >= $1 and orders.placed_on < $2
        order by orders.id`,
      values: (run) => [monthStart(run, -1), monthStart(run, 0)],
      blockSize: (run) => run.params.blockSize,
      // A few odd orders leave the report short, and the run partial. More mean that something else is wrong.
      maxFailedBlocks: 10,
      repeatable: true,
      beforeBlocks: (step) => writeFileSync(draft(step), ''),
      onBlock(orders, step) {
        const odd = orders.find(({ cents }) => cents === null)
        if (odd) throw new Error(`Order ${odd.id} has no amount.`)
        appendFileSync(draft(step), orders.map(lineOf).join(''))
      },
      afterBlocks({ rows, failedRows }, step) {
        renameSync(draft(step), report(step))
        step.log(`Wrote ${rows - failedRows} of ${rows} orders to ${report(step)}`)
      },
    })
  },
)
