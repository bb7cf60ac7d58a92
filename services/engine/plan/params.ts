import { UsageError } from '../diagnostics/errors.js'
import { type Duration, toMillis } from '../time/duration.js'

/** Parameters as the user typed them, by name. */
export type ParamTexts = Readonly<Record<string, string>>

/**
 * A typed parameter of a topology or a workflow. With no default it must be given.
 *
 * @example
 * const least: Param<number> = param.integer({ default: 100 })
 */
export interface Param<T> {
  /** What a value must be, for errors and help: "a number". */
  readonly expects: string
  readonly default?: T
  /**
   * Reads a value as the user typed it. It gives undefined when the text is not such a value.
   *
   * @example
   * const url: Param<URL> = { expects: 'a URL', parse: (text) => (URL.canParse(text) ? new URL(text) : undefined) }
   */
  parse(text: string): T | undefined
}

interface ParamOptions<T> {
  readonly default?: T
}

function numberOf(text: string): number | undefined {
  return /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text.trim()) ? Number(text) : undefined
}

const BOOLEANS = new Map([
  ['true', true],
  ['false', false],
])

/**
 * The types of parameter. A value is given as `--param name=value`, and is checked before the run starts.
 *
 * @example
 * const least = t.param('least', param.integer({ default: 100 }))
 */
export const param = {
  /**
   * Any text.
   *
   * @example
   * const country = t.param('country', param.string({ default: 'NZ' }))
   */
  string: (options?: ParamOptions<string>): Param<string> => ({ ...options, expects: 'text', parse: (text) => text }),

  /**
   * A number, which may have a fraction.
   *
   * @example
   * const rate = t.param('rate', param.number({ default: 0.15 }))
   */
  number: (options?: ParamOptions<number>): Param<number> => ({ ...options, expects: 'a number', parse: numberOf }),

  /**
   * A whole number.
   *
   * @example
   * const places = t.param('places', param.integer({ default: 10 }))
   */
  integer: (options?: ParamOptions<number>): Param<number> => ({
    ...options,
    expects: 'a whole number',
    parse: (text) => (Number.isSafeInteger(numberOf(text)) ? Number(text) : undefined),
  }),

  /**
   * Either `true` or `false`.
   *
   * @example
   * const withTests = t.param('with-tests', param.boolean({ default: false }))
   */
  boolean: (options?: ParamOptions<boolean>): Param<boolean> => ({
    ...options,
    expects: 'true or false',
    parse: (text) => BOOLEANS.get(text.trim().toLowerCase()),
  }),

  /**
   * A duration such as `5s`. The value is in milliseconds, which every option that takes a duration accepts.
   *
   * @example
   * const window = tumbling(t.param('size', param.duration({ default: '1m' })))
   */
  duration: (options?: ParamOptions<Duration>): Param<number> => ({
    default: options?.default === undefined ? undefined : toMillis(options.default, 'default'),
    expects: 'a duration such as 5s or 2h',
    parse(text) {
      try {
        return toMillis(text.trim(), 'parameter')
      } catch {
        return undefined
      }
    },
  }),

  /**
   * One of a list of texts.
   *
   * @example
   * const status = t.param('status', param.choice(['open', 'paid'], { default: 'paid' }))
   */
  choice: <const T extends string>(choices: readonly T[], options?: ParamOptions<NoInfer<T>>): Param<T> => ({
    ...options,
    expects: `one of ${choices.join(', ')}`,
    parse: (text) => choices.find((choice) => choice === text),
  }),
}

export function resolveParam<T>(name: string, declared: Param<T>, texts: ParamTexts): T {
  if (!Object.hasOwn(texts, name)) {
    if (declared.default !== undefined) return declared.default
    throw new UsageError(`The parameter "${name}" is missing. Add --param ${name}=VALUE, with ${declared.expects}.`)
  }
  const value = declared.parse(texts[name])
  if (value === undefined)
    throw new UsageError(`The parameter "${name}" must be ${declared.expects}, not "${texts[name]}".`)
  return value
}

/** A misspelt name would otherwise leave a default in force with no sign. */
export function refuseUnknownParams(owner: string, declared: readonly string[], texts: ParamTexts): void {
  const unknown = Object.keys(texts).find((name) => !declared.includes(name))
  if (unknown === undefined) return
  const known = declared.length > 0 ? `Its parameters: ${declared.join(', ')}.` : 'It takes none.'
  throw new UsageError(`${owner} has no parameter "${unknown}". ${known}`)
}
