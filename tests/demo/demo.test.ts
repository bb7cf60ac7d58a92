import { dirname } from 'node:path'
import { expect, it } from 'vitest'
import { run } from '../../dev/kafka-jars.js'
import { describeKafka, kafkaTool } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'

const demo = (env: object) =>
  run(process.execPath, ['dev/run-script.mjs', 'dev/demo/demo.ts'], {
    env: { ...process.env, KAFKA_BROKERS: '', MINUTES: '2', ...env },
  })

it('runs the replay half of the demo with no Java, and says what the rest needs', async () => {
  const { stdout } = await demo({ PATH: dirname(import.meta.filename) })
  expect(stdout).toMatch(/ACME +open .* volume \d+/)
  expect(stdout).toContain('needs Java 17 or later and Maven')
})

describeKafka('the demo', () => {
  const kafka = useKafka()

  it('shows candles live, agrees with the replay, and deletes only what it made', async () => {
    const other = await kafka.topic()
    const { stdout } = await demo({ KAFKA_BROKERS: kafka.brokers })
    expect(stdout.match(/ volume \d+/g)).toHaveLength(8)
    expect(stdout).toMatch(/The console is at http:\/\/127\.0\.0\.1:\d+/)
    expect(stdout).toContain('Live and replay agree on all 8 candles')
    const topics = await kafkaTool(kafka.brokers, 'TopicCommand', ['--list'])
    expect(topics).toContain(other.name)
    expect(topics.filter((name) => name.startsWith('tidemark-demo'))).toEqual([])
  })
})
