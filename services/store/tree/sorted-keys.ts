import { firstNotBefore } from './binary.js'

/** A longer piece is halved. Inserting into one array of all keys would move half of them each time. */
const MOST_IN_A_PIECE = 256

/** Distinct keys in order, for changes that are scanned while more are made. */
export class SortedKeys {
  private pieces: string[][] = []
  /** Of each piece, none of which is empty. */
  private lasts: string[] = []

  constructor(keys: readonly string[]) {
    this.reset(keys.toSorted())
  }

  add(key: string): void {
    const { pieces, lasts } = this
    if (pieces.length === 0) {
      this.reset([key])
      return
    }
    const at = Math.min(firstNotBefore(lasts, key), pieces.length - 1)
    const piece = pieces[at]
    if (key > lasts[at]) lasts[at] = piece[piece.push(key) - 1]
    else piece.splice(firstNotBefore(piece, key), 0, key)
    if (piece.length <= MOST_IN_A_PIECE) return
    pieces.splice(at + 1, 0, piece.splice(MOST_IN_A_PIECE / 2))
    lasts.splice(at, 0, piece[piece.length - 1])
  }

  /** The first key that is not before this one, or in reverse the last that is. */
  keyAt(key: string, reverse: boolean): string | undefined {
    const { pieces, lasts } = this
    const at = firstNotBefore(lasts, key)
    const place = at < pieces.length ? firstNotBefore(pieces[at], key) : 0
    if (reverse) return place > 0 ? pieces[at][place - 1] : lasts[at - 1]
    return pieces[at]?.[place]
  }

  /** Gives those that it takes out. */
  remove(from: string, until: string): string[] {
    const all = this.pieces.flat()
    const start = firstNotBefore(all, from)
    const removed = all.splice(start, firstNotBefore(all, until) - start)
    this.reset(all)
    return removed
  }

  private reset(sorted: readonly string[]): void {
    const size = MOST_IN_A_PIECE / 2
    this.pieces = Array.from({ length: Math.ceil(sorted.length / size) }, (_, at) =>
      sorted.slice(at * size, (at + 1) * size),
    )
    this.lasts = this.pieces.map((piece) => piece[piece.length - 1])
  }
}
