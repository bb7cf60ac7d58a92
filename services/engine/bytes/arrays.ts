/** What the fast paths over typed arrays share. */

/** A copy with twice the room, or with `least` if that is more. */
export function doubled(array: Int32Array, least = 0): Int32Array<ArrayBuffer> {
  const larger = new Int32Array(Math.max(2 * array.length, least))
  larger.set(array)
  return larger
}

/** What has been sorted lies all over memory. So many are asked for together, and the processor then waits for them all at once. */
export const FETCHED_TOGETHER = 32

/** Storing their sum here keeps the compiler from dropping reads whose values nothing needs. */
export const fetched = new Float64Array(1)
