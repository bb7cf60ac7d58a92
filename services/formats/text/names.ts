/** A name without what people vary when they write it: case, spacing, and `snake_case` against `camelCase`. */
export function looseName(name: string): string {
  return name
    .normalize('NFC')
    .toLowerCase()
    .replace(/[\s_.-]+/g, '')
}

/**
 * For each of `wanted`, the indexes in `found` that spell it best: exactly, or else in another case, or else loosely.
 * More than one is an ambiguity. A name that spells one wanted name better is not offered to another.
 */
export function matchNames(wanted: readonly string[], found: readonly string[]): number[][] {
  const matches = wanted.map((): number[] => [])
  const taken = new Set<number>()
  for (const spell of [(name: string) => name, (name: string) => name.trim().toLowerCase(), looseName]) {
    const free = new Map<string, number[]>()
    for (const [index, name] of found.entries()) {
      if (!taken.has(index)) free.set(spell(name), [...(free.get(spell(name)) ?? []), index])
    }
    for (const [index, name] of wanted.entries()) {
      if (matches[index].length > 0) continue
      matches[index] = free.get(spell(name)) ?? []
      free.delete(spell(name))
      for (const match of matches[index]) taken.add(match)
    }
  }
  return matches
}
