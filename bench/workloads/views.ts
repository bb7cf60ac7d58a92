/** Orders joined to customers by a foreign key, and summed by country and status, while both tables change. */
import { readFileSync } from 'node:fs'
import { START } from '../../dev/market-data.js'
import { Random } from '../../dev/random.js'
import { type Input, type PeerJob, scaled, type Workload } from '../workload.js'

const ORDERS = scaled(750_000)
const CUSTOMERS = scaled(75_000)
const CHANGES_TO_EACH = 6
const DELETED_SHARE = 0.02
const COUNTRIES = 50
const STATUSES = ['new', 'paid', 'shipped', 'returned']

/** Any change may move an order to another customer. A file has no tombstones, so there a deleted order has no customer. */
const orders: Input = {
  name: 'orders',
  count: CHANGES_TO_EACH * ORDERS,
  *rows() {
    const random = new Random(1)
    for (let change = 0; change < orders.count; change++) {
      yield {
        id: `o${random.int(1, ORDERS)}`,
        ts: START + change,
        customer: random.chance(DELETED_SHARE) ? null : `c${random.int(1, CUSTOMERS)}`,
        status: random.pick(STATUSES),
        cents: random.int(1, 50_000),
      }
    }
  },
  file: 'csv',
  columns: { id: 'VARCHAR', ts: 'BIGINT', customer: 'VARCHAR', status: 'VARCHAR', cents: 'BIGINT' },
  key: 'id',
  message: ({ id, customer, status, cents }) => (customer === null ? null : { id, customer, status, cents }),
}

/** Each customer appears, and then they move at random, over the same time as the orders change. */
const customers: Input = {
  name: 'customers',
  count: CHANGES_TO_EACH * CUSTOMERS,
  *rows() {
    const random = new Random(2)
    for (let change = 0; change < customers.count; change++) {
      yield {
        id: `c${change < CUSTOMERS ? change + 1 : random.int(1, CUSTOMERS)}`,
        ts: START + Math.floor((change * ORDERS) / CUSTOMERS),
        country: `K${random.int(1, COUNTRIES)}`,
      }
    }
  },
  file: 'csv',
  columns: { id: 'VARCHAR', ts: 'BIGINT', country: 'VARCHAR' },
  key: 'id',
  message: ({ id, country }) => ({ id, country }),
}

const flink: PeerJob = { job: { sql: readFileSync('bench/peers/views.sql', 'utf8') }, heap: 4 }

export const views: Workload = {
  name: 'views',
  topology: ['bench/topologies/views.ts'],
  inputs: { orders, customers },
  sink: 'sales',
  isTable: true,
  sql: `SELECT country, status, count(*) n, sum(cents)::BIGINT cents
        FROM (SELECT DISTINCT ON (id) * FROM orders ORDER BY ts DESC) o
        JOIN (SELECT DISTINCT ON (id) * FROM customers ORDER BY ts DESC) c ON o.customer = c.id GROUP BY ALL`,
  peers: {
    flink,
    'flink-rocksdb': flink,
    'kafka-streams': {
      job: 'views',
      heap: 4,
      // Optimized, an input topic serves as its table's changelog.
      settings: { 'topology.optimization': 'all', 'statestore.cache.max.bytes': 2 ** 30 },
    },
  },
}
