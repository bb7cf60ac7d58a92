/** Folders named `field=value`, as Hive, Spark and DuckDB spell them. */
import { unescape as percentDecoded } from 'node:querystring'

export const NULL_PARTITION = '__HIVE_DEFAULT_PARTITION__'

const PARTITION = /^([\p{L}_][\p{L}\p{N}_ %.-]*)=(.*)$/su
/** DuckDB has written the second, and the last two are how a file's own name spells these values. */
const SPECIAL_VALUES = new Map([
  [NULL_PARTITION, null],
  ['NULL', null],
  ['%null', null],
  ['%empty', ''],
])

/** The fields that the folders of a file's path name. The innermost wins. */
export function partitionsIn(path: string): Map<string, string | null> {
  const found = new Map<string, string | null>()
  for (const folder of path.split('/').slice(0, -1)) {
    const [, name, text] = PARTITION.exec(folder) ?? []
    if (name === undefined) continue
    const special = SPECIAL_VALUES.get(text)
    found.set(percentDecoded(name), special === undefined ? percentDecoded(text) : special)
  }
  return found
}
