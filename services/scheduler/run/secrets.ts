/** The secrets that a run could come upon, so that none reaches a log or the history. */
import { unescape as unescapeQuery } from 'node:querystring'
import { TidemarkError, UsageError } from '../../engine/diagnostics/errors.js'
import { secretFrom } from '../../formats/secrets.js'

const MASK = '***'
const SECRET_NAME = /(PASSWORD|PASSWD|SECRET|TOKEN|_AUTH|(API|ACCESS|SECRET|PRIVATE)_?KEY)$|^TIDEMARK_WEBHOOK_URL$/i
/** A value that only its variable's name marks as a secret is no secret if it is shorter, as in `USE_TOKEN=true`. */
const SHORTEST_GUESSED = 6
/** A shorter secret may well be an ordinary word in an output, such as `postgres`. */
const SHORTEST_IN_OUTPUT = 9

export class Secrets {
  /** Longest first, so that a URL is masked whole before its password is. */
  #texts: string[] = []

  /** It starts with each variable that is named as a secret, and each password in a URL. */
  constructor(private readonly env: NodeJS.ProcessEnv) {
    for (const variable of Object.keys(env)) {
      const name = variable.replace(/^(TIDEMARK_.*(?:CONNECTION_.+|_URL|PASSWORD|SECRET|TOKEN|_AUTH))_FILE$/, '$1')
      const value = name === variable ? (env[name] ?? '') : readable(name, env)
      if (SECRET_NAME.test(name) && value.length >= SHORTEST_GUESSED) this.#add([value])
      this.#add(passwordsIn(value))
    }
  }

  /** The value of a variable that a step names. It is masked from now on. */
  take(variable: string): string {
    const value = secretFrom(variable, this.env)
    if (value === undefined) throw new UsageError(`The secret ${variable} is not set. Set it, or ${variable}_FILE.`)
    this.#add([value, ...passwordsIn(value)])
    return value
  }

  mask(text: string): string {
    return this.#texts.reduce((masked, secret) => masked.replaceAll(secret, MASK), text)
  }

  /** `given` are secrets that the text's writer is known to have had, which count however short they are. */
  refuseIn(what: string, text: string, given: readonly string[] = []): void {
    const known = this.#texts.filter((secret) => secret.length >= SHORTEST_IN_OUTPUT)
    if (![...known, ...given].some((secret) => text.includes(secret))) return
    // Masking it would hand the later steps a wrong value.
    throw new TidemarkError(
      `Its ${what} holds a secret, which the history would keep. Let each step read its variable.`,
    )
  }

  /** Masks text that comes in pieces, by holding back an end that may be the start of a secret. */
  async *masked(pieces: AsyncIterable<string>): AsyncGenerator<string> {
    let held = ''
    for await (const piece of pieces) {
      const text = held + piece
      const cut = this.#safeCut(text)
      held = text.slice(cut)
      yield this.mask(text.slice(0, cut))
    }
    yield this.mask(held)
  }

  /** The last place in `text` that lies inside no secret, whatever follows. */
  #safeCut(text: string): number {
    let cut = text.length
    const longest = this.#texts[0]?.length ?? 0
    for (let at = cut - 1; at >= 0 && at > cut - longest; at--) {
      const spansCut = (secret: string): boolean =>
        at + secret.length > cut && secret.startsWith(text.slice(at, at + secret.length))
      if (this.#texts.some(spansCut)) cut = at
    }
    return cut
  }

  #add(values: readonly string[]): void {
    const spellings = values.flatMap(spellingsOf)
    this.#texts = [...new Set([...this.#texts, ...spellings])].sort((a, b) => b.length - a.length)
  }
}

/** As it is, in JSON, and in a URL, where libraries differ on punctuation, slashes and spaces. */
function spellingsOf(value: string): string[] {
  const form = new URLSearchParams({ v: value }).toString().slice('v='.length)
  const loose = encodeURIComponent(value)
  const strict = loose.replace(/[!'()*]/g, (sign) => `%${sign.charCodeAt(0).toString(16).toUpperCase()}`)
  const inUrls = [form, loose, strict, strict.replaceAll('%20', '+'), strict.replaceAll('%2F', '/')]
  return [value, JSON.stringify(value).slice(1, -1), ...inUrls]
}

/** A file that cannot be read is reported by whatever needs it. */
function readable(variable: string, env: NodeJS.ProcessEnv): string {
  try {
    return secretFrom(variable, env) ?? ''
  } catch {
    return ''
  }
}

/** As it is written in a URL, and decoded. */
function passwordsIn(value: string): string[] {
  const [, inAuthority, inQuery] = /^[\w+.:-]+:\/\/(?:[^/:@]*:([^/]+)@|.*[?&]password=([^&]+))/.exec(value) ?? []
  const password = inAuthority ?? inQuery
  return password === undefined ? [] : [password, unescapeQuery(password)]
}
