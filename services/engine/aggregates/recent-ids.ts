const PLACES = 2 ** 14

/**
 * The fast path of `countDistinct`. An id mostly comes again soon, and one look here then spares the search of the state.
 * It forgets freely, and never knows an id that it was not shown.
 */
export class RecentIds {
  /** In each place, an owner plus one and an id. */
  private places: Int32Array | undefined

  /** Whether the owner, a small whole number, is known to have the value. If not, the caller must give it the value. */
  isRepeat(owner: number, value: unknown): boolean {
    if (typeof value !== 'number' || (value | 0) !== value) return false
    this.places ??= new Int32Array(2 * PLACES)
    const { places } = this
    // Neighbouring ids have neighbouring places, so those of one owner do not push one another out.
    const at = 2 * ((value + (Math.imul(owner, 0x9e3779b1) >> 18)) & (PLACES - 1))
    if (places[at] === owner + 1 && places[at + 1] === value) return true
    places[at] = owner + 1
    places[at + 1] = value
    return false
  }

  clear(): void {
    this.places?.fill(0)
  }
}
