import { it } from 'vitest'
import { describeKafka } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'
import { runChaos } from './chaos.js'

describeKafka('chaos on one broker', () => {
  const kafka = useKafka()

  // The faults that wait for a session to end, and those of brokers, are in the long form.
  it('loses and doubles nothing', { timeout: 600_000 }, () =>
    runChaos(kafka, {
      seed: 1,
      faults: 12,
      gapMs: 900,
      workers: 2,
      nodes: [],
      kinds: [
        'kill -9',
        'stop and wipe',
        'scale down and up',
        'short freeze',
        'cut connections',
        'lose answers to commits',
      ],
    }),
  )
})
