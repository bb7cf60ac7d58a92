import { UsageError } from './errors.js'

/** Topologies are compiled without checking types, and a misspelt option would leave its default in force. */
export function checkOptions<O extends object>(
  owner: string,
  options: O | undefined,
  known: (keyof O & string)[],
): void {
  const unknown = Object.keys(options ?? {}).find((name) => !known.some((each) => each === name))
  if (options !== undefined && (typeof options !== 'object' || options === null)) {
    throw new UsageError(`${owner} takes its options as an object, with ${known.join(', ')}.`)
  }
  if (unknown === undefined) return
  const nearest = nearestName(unknown, known)
  throw new UsageError(
    `${owner} has no option "${unknown}". ${nearest ? `Did you mean "${nearest}"? ` : ''}It takes ${known.join(', ')}.`,
  )
}

/** The name that a slip of a letter or two may have come from. */
function nearestName(name: string, known: readonly string[]): string | undefined {
  const ranked = known.map((each) => ({
    each,
    edits: editDistance(name.slice(0, 100).toLowerCase(), each.toLowerCase()),
  }))
  return ranked.sort((a, b) => a.edits - b.edits).find(({ each, edits }) => edits <= Math.ceil(each.length / 3))?.each
}

function editDistance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, at) => at)
  for (const letter of a) {
    const next = [row[0] + 1]
    for (let at = 0; at < b.length; at++)
      next.push(Math.min(next[at] + 1, row[at + 1] + 1, row[at] + Number(letter !== b[at])))
    row = next
  }
  return row[b.length]
}
