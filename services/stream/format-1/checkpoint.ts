import type { SourceSnapshot } from '../../engine/task/source-input.js'
import { NO_EPOCH } from '../../kafka/config.js'
import type { Checkpoint } from '../task/checkpoint-record.js'

export type Format1 = Checkpoint & { readonly shuffleOffset: number }

export function fromFormat1({ shuffleOffset, positions, snapshot, ...rest }: Format1): Checkpoint {
  // A table with no time kept no progress. Its next rows must still rank after those that it has.
  const sources = [...snapshot.sources].map(([name, { greatest, partitions }]): [string, SourceSnapshot] => [
    name,
    {
      greatest,
      partitions: partitions.map(([number, progress, watermark]) => [
        number,
        watermark === Infinity ? greatest : progress,
        watermark,
        [],
      ]),
    },
  ])
  return {
    ...rest,
    snapshot: { ...snapshot, sources: new Map(sources) },
    ...{ number: 0, changed: 0, digest: undefined, written: 0, hasFormat1State: true },
    positions: positions.map((position) => ({ ...position, epoch: NO_EPOCH, late: 0, bad: 0, null: 0 })),
    shuffle: { offset: shuffleOffset, epoch: NO_EPOCH, sent: [], received: [], leaderChanges: 0 },
  }
}
