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
  if (unknown !== undefined) throw new UsageError(`${owner} has no option "${unknown}". It takes ${known.join(', ')}.`)
}
