import { join } from 'node:path'
import { boundedRunsEqualTheReplay } from '../stream/bounded.js'
import { describeKafka } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'

const ticks = (file: string) => join(process.env.DATA!, 'lean-ticks', file)

describeKafka('real ticks through Kafka', () => {
  boundedRunsEqualTheReplay(useKafka(), () => ({ trades: ticks('trades.csv'), quotes: ticks('quotes-0930-0945.csv') }))
})
