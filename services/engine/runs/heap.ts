/** A binary heap whose least item may be changed in place, which is how a merge advances. */
export class Heap<T> {
  private items: T[] = []

  constructor(private readonly compare: (a: T, b: T) => number) {}

  get size(): number {
    return this.items.length
  }

  least(): T | undefined {
    return this.items.length > 0 ? this.items[0] : undefined
  }

  /** The second least is one of these two. */
  runnerUp(which: 1 | 2): T | undefined {
    return which < this.items.length ? this.items[which] : undefined
  }

  push(item: T): void {
    const items = this.items
    let at = items.length
    while (at > 0 && this.compare(item, items[(at - 1) >> 1]) < 0) {
      items[at] = items[(at - 1) >> 1]
      at = (at - 1) >> 1
    }
    items[at] = item
  }

  pop(): void {
    const last = this.items.pop() as T
    if (this.items.length === 0) return
    this.items[0] = last
    this.leastChanged()
  }

  leastChanged(): void {
    const items = this.items
    const item = items[0]
    let at = 0
    for (let child = 1; child < items.length; child = 2 * at + 1) {
      if (child + 1 < items.length && this.compare(items[child + 1], items[child]) < 0) child++
      if (this.compare(items[child], item) >= 0) break
      items[at] = items[child]
      at = child
    }
    items[at] = item
  }

  /** Empties the heap, and gives its items in no order. */
  takeAll(): T[] {
    const items = this.items
    this.items = []
    return items
  }
}
