/**
 * Works on up to `lanes` items at once. Each lane takes the next from the one iterator, so only those are held. A
 * generator closes when any lane throws, and the first error is thrown once the others have ended.
 */
export async function inLanes<T>(
  items: AsyncIterableIterator<T> | IterableIterator<T>,
  lanes: number,
  work: (item: T) => Promise<void>,
): Promise<void> {
  const errors: unknown[] = []
  async function lane(): Promise<void> {
    for await (const item of items) await work(item)
  }
  await Promise.all(Array.from({ length: lanes }, () => lane().catch((error) => errors.push(error))))
  if (errors.length > 0) throw errors[0]
}
