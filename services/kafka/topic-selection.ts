/** A source's topics, as one text: a name, names with commas between them in which `*` is any text, or `/a regular expression/`. */
import type { Admin, TopicDescription } from './admin.js'

const EXPRESSION = /^\/(.+)\/([a-z]*)$/s
const NAMES = /^[\w.*-]{1,249}(?:,[\w.*-]{1,249})*$/

export const isOneTopic = (selection: string): boolean => /^[\w.-]+$/.test(selection)

export function isSelection(text: string): boolean {
  try {
    return NAMES.test(text) || (EXPRESSION.test(text) && matcherOf(text) !== undefined)
  } catch {
    return false
  }
}

function matcherOf(selection: string): RegExp {
  const [, source, flags] = EXPRESSION.exec(selection) ?? []
  if (source !== undefined) return new RegExp(source, flags.replace(/[gy]/g, ''))
  return new RegExp(`^(?:${selection.replaceAll('.', '\\.').replaceAll('*', '.*').replaceAll(',', '|')})$`)
}

export function selects(selection: string, topic: string): boolean {
  return matcherOf(selection).test(topic)
}

/** Those that it gives by their whole names, which must exist. */
export function namedIn(selection: string): string[] {
  return EXPRESSION.test(selection) ? [] : [...new Set(selection.split(',').filter(isOneTopic))]
}

/** The topics that it takes in now, by name. A pattern never takes Kafka's own, whose names start with `__`. */
export async function selectedTopics(
  admin: Admin,
  selection: string,
  signal?: AbortSignal,
): Promise<TopicDescription[]> {
  const named = namedIn(selection)
  const isList = selection.split(',').every(isOneTopic)
  const matcher = matcherOf(selection)
  const found = isList ? await admin.describeTopics(named, signal) : await admin.allTopics(signal)
  return found
    .filter((topic) => topic !== undefined)
    .filter(({ name }) => named.includes(name) || (matcher.test(name) && !name.startsWith('__')))
    .sort((a, b) => (a.name < b.name ? -1 : 1))
}
