/**
 * How flags are declared. Each other file here adds one group of them to a command, and turns their values into
 * settings.
 */

import { InvalidArgumentError, Option } from 'commander'

/** An option that can also be set by its variable: `--app-id` by TIDEMARK_APP_ID. */
export function flag(flags: string, description: string): Option {
  const option = new Option(flags, description)
  return option.env(`TIDEMARK_${option.name().toUpperCase().replaceAll('-', '_')}`)
}

export function countFlag(flags: string, description: string, least = 1, most = 65_535): Option {
  return flag(flags, description).argParser((text) => {
    if (!/^\d+$/.test(text) || Number(text) < least || Number(text) > most) {
      throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`)
    }
    return Number(text)
  })
}

/** A switch. Commander turns one on for any value of its variable, so `false`, `0` and nothing are taken away first. */
export function switchFlag(flags: string, description: string): Option {
  const option = flag(flags, description)
  const variable = option.envVar as string
  if (/^(false|0|no|off|)$/i.test(process.env[variable] ?? '')) delete process.env[variable]
  return option
}

export type Pairs = readonly (readonly [name: string, value: string])[]

/** A repeatable `NAME=VALUE` option. Its variable holds one pair a line. */
export function pairsFlag(flags: string, description: string): Option {
  const option = flag(flags, description)
  return option.argParser((text, earlier: Pairs = []): Pairs => {
    const lines = text === process.env[option.envVar as string] ? text.split('\n').filter(Boolean) : [text]
    return earlier.concat(
      lines.map((line) => {
        const equals = line.indexOf('=')
        if (equals < 1) throw new InvalidArgumentError('Write it as NAME=VALUE.')
        return [line.slice(0, equals), line.slice(equals + 1)]
      }),
    )
  })
}

/** Each name with all its values, in order. */
export function groupedPairs(pairs: Pairs): Record<string, string[]> {
  const values = new Map<string, string[]>()
  for (const [name, value] of pairs) values.set(name, [...(values.get(name) ?? []), value])
  return Object.fromEntries(values)
}

const SIZE_UNITS = { k: 2 ** 10, m: 2 ** 20, g: 2 ** 30 }

/** A size such as `512m` or `2Gi`, in bytes. */
export function sizeFlag(flags: string, description: string): Option {
  return flag(flags, description).argParser((text) => {
    const match = /^(\d+(?:\.\d+)?)([kmg])i?b?$/i.exec(text)
    if (!match) throw new InvalidArgumentError('Give a size such as 512m or 2g.')
    return Math.floor(Number(match[1]) * SIZE_UNITS[match[2].toLowerCase() as keyof typeof SIZE_UNITS])
  })
}

/** A flag that may be given several times, each with a name. */
export function namesFlag(flags: string, description: string): Option {
  return flag(flags, description).argParser((text, earlier: string[] = []) => [
    ...earlier,
    ...text.split('\n').filter(Boolean),
  ])
}
