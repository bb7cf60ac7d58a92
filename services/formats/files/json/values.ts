/** Finds where the items of a JSON array begin and end, by brackets and quotes alone. Parsing them is for the caller. */

const [OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT, COMMA, QUOTE, BACKSLASH, SPACE] = Buffer.from('[]{},"\\ ')

function isSpace(byte: number): boolean {
  return byte === SPACE || byte === 0x0a || byte === 0x0d || byte === 0x09
}

/** Past the value that starts at `start`, or -1 if it does not end in `bytes`. */
function endOfValue(bytes: Buffer, start: number): number {
  let depth = 0
  for (let at = start; at < bytes.length; at++) {
    const byte = bytes[at]
    if (byte === QUOTE) {
      for (at++; at < bytes.length && bytes[at] !== QUOTE; at++) if (bytes[at] === BACKSLASH) at++
    } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) depth++
    else if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) {
      if (--depth <= 0) return depth === 0 ? at + 1 : at
    } else if (depth === 0 && (byte === COMMA || isSpace(byte))) return at
  }
  return -1
}

export class ValueCutter {
  /** `outside` is after a whole array or object, where another may follow. */
  expects: 'start' | 'outside' | 'first item' | 'item' | 'comma' = 'start'

  constructor(private readonly failure: (at: number, problem: string) => Error) {}

  get isInArray(): boolean {
    return this.expects !== 'start' && this.expects !== 'outside'
  }

  /** Gives `each` the bounds of every whole row from `from` on, and returns where it stopped. */
  cut(bytes: Buffer, from: number, each: (start: number, end: number) => void): number {
    for (let at = from; at < bytes.length; at++) {
      const byte = bytes[at]
      const { expects, isInArray } = this
      if (isSpace(byte)) continue
      if (byte === OPEN_ARRAY && !isInArray) this.expects = 'first item'
      else if (byte === CLOSE_ARRAY && (expects === 'first item' || expects === 'comma')) this.expects = 'outside'
      else if (byte === COMMA && expects === 'comma') this.expects = 'item'
      else {
        const end = expects === 'comma' || (!isInArray && byte !== OPEN_OBJECT) ? at : endOfValue(bytes, at)
        if (end < 0) return at
        if (end === at) {
          const wanted =
            expects === 'comma' ? 'a comma or ]' : isInArray ? 'an object' : 'an array of objects, or an object'
          const found =
            byte > SPACE && byte < 0x7f
              ? JSON.stringify(String.fromCharCode(byte))
              : `the byte ${byte} (is the file UTF-8?)`
          throw this.failure(at, `this is not JSON: ${found} stands where ${wanted} should be.`)
        }
        each(at, end)
        this.expects = isInArray ? 'comma' : 'outside'
        at = end - 1
      }
    }
    return bytes.length
  }
}
