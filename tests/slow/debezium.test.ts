import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import pg from 'pg'
import { expect, it, onTestFinished } from 'vitest'
import { Random } from '../../dev/random.js'
import { scratch, setUpJob } from '../stream/support.js'
import { startDebezium } from '../support/debezium.js'
import { javaConsume, uniqueName } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'
import { POSTGRES, startPostgres } from '../support/postgres.js'
import { describeWith } from '../support/programs.js'

const TOPOLOGY = fileURLToPath(new URL('../support/scenarios/captured-shop.ts', import.meta.url))

const REVENUE = `SELECT country, status, sum(cents)::int AS cents, min(cents) AS least
  FROM orders LEFT JOIN customers ON customers.id = customer GROUP BY country, status`
const QUERIES = {
  revenue: REVENUE,
  leaders: `SELECT * FROM (SELECT *, row_number() OVER (PARTITION BY status ORDER BY cents DESC, country COLLATE "C" NULLS FIRST)::int AS rank
    FROM (${REVENUE}) r) ranked WHERE rank <= 3`,
  pairs: `SELECT orders.id, customers.id AS who, price::text, length(notes) AS notes, md5(notes) AS hash
    FROM orders FULL JOIN customers ON customers.id = customer`,
  idle: 'SELECT id FROM customers WHERE NOT EXISTS (SELECT FROM orders WHERE customer = customers.id)',
}

describeWith(['java', 'javac', 'mvn', ...POSTGRES], 'PostgreSQL and Debezium', () => {
  const kafka = useKafka()

  it("each sink equals PostgreSQL's own answer after random changes, while workers are killed", {
    timeout: 900_000,
  }, async () => {
    const postgres = await startPostgres()
    const database = new pg.Client(postgres.url)
    await database.connect()
    const prefix = uniqueName('shop').replace('-', '')
    // A large column outlasts a change of key only within a partition.
    await kafka.admin.createTopics([
      { name: `${prefix}.public.orders`, partitions: 4 },
      { name: `${prefix}.public.customers`, partitions: 1 },
    ])
    await database.query(`
      CREATE TABLE customers (id int PRIMARY KEY, country text NOT NULL, notes text);
      ALTER TABLE customers ALTER notes SET STORAGE EXTERNAL;
      CREATE TABLE orders (id int PRIMARY KEY, customer int, status text NOT NULL, cents int NOT NULL, price numeric(10, 2));
      INSERT INTO customers SELECT id, 'NZ', repeat(id::text, 3000) FROM generate_series(1, 10) id;
      INSERT INTO orders SELECT id, id % 20, 'open', id, id / 7.0 FROM generate_series(1, 100) id`)
    const stopDebezium = await startDebezium(kafka.brokers, postgres.url, prefix)
    onTestFinished(async () => {
      await Promise.all([stopDebezium(), database.end()])
      postgres.stop()
    })

    const job = await setUpJob(kafka, {}, { revenue: 2, leaders: 1, pairs: 3, idle: 1 })
    const inputs = ['orders', 'customers'].flatMap((name) => ['--in', `${name}=${prefix}.public.${name}`])
    const spawn = () => job.spawn(TOPOLOGY, '--state-dir', scratch(), ...inputs)
    const workers = [spawn(), spawn()]
    const compare = async (seconds: number) => {
      for (const [sink, query] of Object.entries(QUERIES)) {
        const texts = (rows: object[]) => rows.map((row) => JSON.stringify(Object.entries(row).sort())).sort()
        const compacted = async () => {
          const records = await javaConsume(kafka.brokers, job.topics[sink as keyof typeof QUERIES].name)
          const latest = new Map(records.map(({ key, value }) => [String(key), value]))
          return texts([...latest.values()].flatMap((value) => (value === null ? [] : JSON.parse(String(value)))))
        }
        const expected = texts((await database.query(query)).rows)
        await expect.poll(compacted, { timeout: seconds * 1000, interval: 500, message: sink }).toEqual(expected)
      }
    }
    await compare(180)

    const random = new Random(1)
    const [order, customer] = [() => random.int(1, 300), () => random.int(1, 30)]
    const [status, country] = [
      ['open', 'paid', 'shipped'],
      ['NZ', 'FR', 'BR', 'IN', 'US'],
    ].map((all) => () => `'${random.pick(all)}'`)
    const newKey = (table: string, pick: () => number, to = pick()) =>
      `UPDATE ${table} SET id = ${to} WHERE id = ${pick()} AND NOT EXISTS (SELECT FROM ${table} WHERE id = ${to})`
    const statements = [
      () =>
        `INSERT INTO orders VALUES (${order()}, nullif(${customer()}, 30), ${status()}, ${random.int(-99, 9999)}, ${random.int(-999, 999)} / 100.0) ON CONFLICT DO NOTHING`,
      () => `UPDATE orders SET status = ${status()}, cents = cents + 1 WHERE id = ${order()}`,
      () => `UPDATE orders SET customer = ${customer()} WHERE id = ${order()}`,
      () => `DELETE FROM orders WHERE id = ${order()} AND id % 2 = 0`,
      () => newKey('orders', order),
      () =>
        `INSERT INTO customers VALUES (${customer()}, ${country()}, repeat('${order()}', ${random.pick([1, 3000])})) ON CONFLICT DO NOTHING`,
      () => `UPDATE customers SET country = ${country()} WHERE id = ${customer()}`,
      () => `DELETE FROM customers WHERE id = ${customer()} AND id % 3 = 0`,
      () => newKey('customers', customer),
    ]
    for (let turn = 0; turn < 6; turn++) {
      for (let count = 0; count < 1500; count++) {
        await database.query(random.pick(statements)())
        if (count % 5 === 0) await sleep(30)
        if (count === 1200 && turn === 3) await database.query('TRUNCATE orders')
        if (count !== 700) continue
        expect(await workers[turn % 2].kill()).toBe('SIGKILL')
        workers[turn % 2] = spawn()
      }
      if (turn % 2 === 1) await compare(120)
    }
    expect(await javaConsume(kafka.brokers, `${job.appId}-dead-letters`)).toEqual([])
  })
})
