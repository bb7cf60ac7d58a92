/**
 * The watermarks of a stage that works in rounds. Each counts from the round at whose end it held, and not from its arrival, so
 * that in one round every task closes the same windows.
 */
import type { WatermarkMessage } from './ports.js'

export interface RoundWatermarksSnapshot {
  /** Those of rounds that the stage has not begun. */
  waiting: WatermarkMessage[]
  /** By input and origin, then by task. */
  readonly reached: Map<string, number[]>
}

const roundOf = ({ at }: WatermarkMessage): number => at?.[1] ?? 0

export class RoundWatermarks {
  constructor(
    private readonly origins: readonly (readonly string[])[],
    private readonly state: RoundWatermarksSnapshot,
  ) {}

  hear(message: WatermarkMessage): void {
    this.state.waiting.push(message)
  }

  get nextRound(): number {
    return this.state.waiting.reduce((least, message) => Math.min(least, roundOf(message)), Infinity)
  }

  /** Gives those that count from this round on, each as the least of its task's for its input. */
  take(round: number): WatermarkMessage[] {
    const { waiting, reached } = this.state
    this.state.waiting = waiting.filter((message) => roundOf(message) > round)
    return waiting
      .filter((message) => roundOf(message) <= round)
      .map((message) => {
        const { input, from, at } = message
        const byTask = reached.get(`${input} ${at?.[0]}`) ?? []
        byTask[from] = message.watermark
        reached.set(`${input} ${at?.[0]}`, byTask)
        const all = this.origins[input].map((origin) => reached.get(`${input} ${origin}`)?.[from] ?? -Infinity)
        return { ...message, watermark: Math.min(...all), at: undefined }
      })
  }
}
