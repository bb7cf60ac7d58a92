/** The recipes and the live view, followed to their ends on a real Kafka. tests/install follows the tutorial. */
import { afterAll, beforeAll, it } from 'vitest'
import { type KafkaBroker, startKafka } from '../../dev/kafka-broker.js'
import { blocksOf, MANUAL } from '../docs/pages.js'
import { projectFor, workspace } from '../docs/project.js'
import { Terminal } from '../docs/shell.js'
import { describeWith } from '../support/programs.js'

describeWith(['java', 'mvn'], 'the manual on Kafka', () => {
  const root = workspace()
  let kafka: KafkaBroker
  beforeAll(async () => {
    kafka = await startKafka()
  })
  afterAll(() => kafka.stop())

  it.each(MANUAL.filter((page) => /recipes\/|live-view/.test(page)))('%s', async (page) => {
    const blocks = blocksOf(page)
    const terminal = new Terminal(projectFor(root, page, blocks), kafka.brokers)
    try {
      for (const [at, block] of blocks.entries()) await terminal.follow(block, blocks[at + 1])
    } finally {
      await terminal.close()
    }
  })
})
