/**
 * A table's change as an entry of a block. Its rest is the row's key, its lane is its turn among the entries of its key, and its
 * seq says which rows its payload has. In one moment a row is taken back at most once, and put in at most once.
 */

import type { Row } from '../records/schema.js'
import type { EntryCursor } from '../runs/block.js'

export const OLD_ROW = 0
export const BOTH_ROWS = 1
export const NEW_ROW = 2

/** The turns of a join's entries. In this order, every pair that is taken back was true, and every pair that is put in is. */
export const LEFT_IS_COMING = 0
export const OLD_LEFT = 1
export const RIGHT = 2
export const NEW_LEFT = 3

export function readChange({ seq, shape, reader }: EntryCursor): [before: Row | null, after: Row | null] {
  return [seq === NEW_ROW ? null : shape.read(reader), seq === OLD_ROW ? null : shape.read(reader)]
}

export const NOT_REPEATABLE = 'A function after a table must give the same row each time that it is given one'
