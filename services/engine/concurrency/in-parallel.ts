/**
 * Works on up to `most` items at a time, and takes each from the iterator only when its turn has come. After a failure it starts no
 * more, and throws once those under way have ended, so that the caller can clean up behind all of them.
 */
export async function inParallel<Item>(
  items: Iterable<Item> | AsyncIterableIterator<Item>,
  most: number,
  work: (item: Item) => Promise<void>,
): Promise<void> {
  const left = Symbol.asyncIterator in items ? items : (items[Symbol.iterator]() as IterableIterator<Item>)
  const failures: unknown[] = []
  async function workThrough(): Promise<void> {
    for await (const item of left) {
      await work(item)
      if (failures.length > 0) return
    }
  }
  await Promise.all(Array.from({ length: most }, () => workThrough().catch((error) => failures.push(error))))
  if (failures.length > 0) throw failures[0]
}
