/** Finds a percentile among values that are shown to it in ascending order. */
export class RankPicker {
  /** Of the percentile, from 0. It may lie between two values. */
  readonly rank: number
  /** Null with no values. */
  result: number | null = null
  private low: number | undefined

  /** `passed` is how many of the `count` values come before the first that it is shown. */
  constructor(
    count: number,
    fraction: number,
    private passed = 0,
  ) {
    this.rank = (count - 1) * fraction
  }

  /** Takes a value that `weight` rows hold. Gives whether it needs more. */
  take(value: number, weight: number): boolean {
    if (this.result !== null) return false
    const { rank } = this
    this.passed += weight
    if (this.passed > Math.floor(rank)) this.low ??= value
    if (this.low === undefined || this.passed <= Math.ceil(rank)) return true
    const [low, share] = [this.low, rank % 1]
    const between = low + (value - low) * share
    // The distance between two values can be too large for a double.
    this.result = low === value ? low : Number.isFinite(between) ? between : low * (1 - share) + value * share
    return false
  }
}
