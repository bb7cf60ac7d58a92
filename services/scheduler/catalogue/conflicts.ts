/** Which versions of the workflows can be served together. Of two that clash, the one that was served before stays. */
import { parse } from 'node:path'
import type { ServedWorkflow } from './served-workflow.js'

/** By the name or path that their module was asked for by. */
export type ServedByModule = ReadonlyMap<string, ServedWorkflow>

/** Takes what it can of `wanted`, keeps what is `served` for the rest, and says why in `problems`. */
export function withoutConflicts(served: ServedByModule, wanted: ServedByModule, problems: string[]): ServedByModule {
  // Two workflows may swap names in one deployment.
  if (![...wanted.values()].some((entry) => clashOf(entry, [...wanted.values()]))) return wanted

  const chosen = new Map([...served].filter(([key]) => wanted.has(key)))
  const rivalOf = (entry: ServedWorkflow): ServedWorkflow | undefined =>
    [...wanted.values()].find((other) => other !== entry && other.name === entry.name)
  const refusals = new Map<string, string>()
  // One that is taken may free a name for another.
  for (let before = -1; refusals.size !== before; ) {
    before = refusals.size
    refusals.clear()
    for (const [key, entry] of wanted) {
      const others = [...chosen].filter(([other]) => other !== key).map(([, other]) => other)
      const rival = rivalOf(entry)
      // With neither served before, only a file's name tells the original from its copy.
      const isRightful = chosen.get(key)?.name === entry.name || parse(entry.module.path).name === entry.name
      const clash = clashOf(entry, [entry, ...others]) ?? (rival && !isRightful ? sameName(entry, rival) : undefined)
      if (clash) refusals.set(key, clash)
      else chosen.set(key, entry)
    }
  }
  problems.push(...refusals.values())
  return new Map(
    [...wanted.keys()].flatMap((key) => (chosen.has(key) ? [[key, chosen.get(key) as ServedWorkflow]] : [])),
  )
}

function sameName(entry: ServedWorkflow, other: ServedWorkflow): string {
  return `${entry.module.path} declares the workflow ${entry.name}, as ${other.module.path} does. Rename one.`
}

function clashOf(entry: ServedWorkflow, all: readonly ServedWorkflow[]): string | undefined {
  const twin = all.find((other) => other !== entry && other.name === entry.name)
  if (twin) return sameName(entry, twin)
  const named = (name: string | null): ServedWorkflow | undefined => all.find((other) => other.name === name)
  const chain = [entry.name]
  for (let at = named(entry.after); at && chain.length <= all.length; at = named(at.after)) {
    chain.push(at.name)
    if (at === entry) return `${entry.module.path} makes a cycle: ${chain.join(' comes after ')}. Remove one "after".`
  }
  return undefined
}
