// Every pair of source and sink of which one is a topic or a database server.
import { afterAll, beforeAll, test } from 'vitest'
import { useKafka } from '../support/kafka-layer.js'
import { MARIADB, type Mysql, startMysql } from '../support/mysql.js'
import { POSTGRES, type Postgres, startPostgres } from '../support/postgres.js'
import { describeWith } from '../support/programs.js'
import { MockRegistry } from '../support/registry-mock.js'
import { checkPairs, LOCAL } from '../values/pairs.js'
import { server, topic } from '../values/places.js'

describeWith(['fastavro', 'java', 'mvn', ...POSTGRES, ...MARIADB], 'every pair with a server', () => {
  const kafka = useKafka()
  let postgres: Postgres
  let mariadb: Mysql
  let registry: MockRegistry
  beforeAll(async () => {
    ;[postgres, mariadb, registry] = await Promise.all([startPostgres(), startMysql(), MockRegistry.start()])
  })
  afterAll(() => Promise.all([postgres?.stop(), mariadb?.stop(), registry?.stop()]))

  const servers = {
    postgres: server(() => postgres.url, false),
    mariadb: server(() => mariadb.url, true),
    'a topic of Avro': topic(kafka, () => registry, true),
    'a topic of JSON': topic(kafka, () => registry, false),
  }
  const all = { ...LOCAL, ...servers }

  test.each(Object.keys(all))('values from %s arrive equal, or are refused with their place', (from) =>
    checkPairs(all, from, Object.keys(from in servers ? all : servers), {
      kafka: { brokers: [kafka.brokers] },
      registry: { url: registry.url, register: true },
    }),
  )
})
