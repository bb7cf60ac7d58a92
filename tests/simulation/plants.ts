/** Bugs that the simulation must find. Each is made by editing the product's source as it is bundled. */

export type Edit = readonly [file: string, from: string, to: string]

const CLAIM = 'this.end = await changelog.claim(signal)'
const askForEnd = (kind: string) => `;[this.end] = await context.admin.listOffsets([this.place], '${kind}', signal)`
const FENCE = 'await producer.fence(this.halt.signal)'
const RESTORE = 'const restored = await new Restore(parts).run(changelog)'
const COMMIT = 'const written = await producer.commit(outbox, abandon)'

/** The search starts at a seed that shows the bug, only to save time. A change to the worker can move that seed, and the test then takes longer. */
export const PLANTS = {
  "trusting a deposed leader's end offset": {
    firstSeed: 34,
    edits: [
      ['stream/task/restore.ts', CLAIM, askForEnd('highWatermark')],
      ['kafka/cluster.ts', 'advertised.size > 1 ? 2 : 1', '1'],
      ['kafka/leaders.ts', '!isConfirmed && inSync > 1', 'false'],
    ],
  },
  'no fence before a restore': {
    firstSeed: 34,
    edits: [
      ['stream/task/restore.ts', CLAIM, askForEnd('lastStable')],
      ['stream/task/task-runner.ts', FENCE, ''],
      ['stream/task/task-runner.ts', RESTORE, `${RESTORE}; ${FENCE}`],
    ],
  },
  'the disk written before Kafka confirms': {
    firstSeed: 3,
    edits: [
      [
        'stream/task/checkpoint.ts',
        COMMIT,
        `const offset = changelog.lastOffset + changes.length + 2
      void disk.add(changes, { changelogId: changelog.topic.id, offset, writtenAt: Date.now(), checkpoint: checkpoint.number })
      void disk.flush()
      ${COMMIT}`,
      ],
    ],
  },
  'aborted records delivered': {
    firstSeed: 3,
    edits: [['kafka/records/cursor.ts', 'return !this.aborting.has(producerId)', 'return true']],
  },
  'a watermark sent before its blocks': {
    firstSeed: 109,
    edits: [
      ['engine/task/exchange.ts', 'sender.flush()', ''],
      ['engine/task/exchange.ts', 'if (sent !== undefined)', 'sender.flush(); if (sent !== undefined)'],
    ],
  },
} satisfies Record<string, { firstSeed: number; edits: readonly Edit[] }>
