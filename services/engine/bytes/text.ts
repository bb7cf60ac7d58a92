/**
 * Short strings from bytes. Keys repeat, and a string met before costs no allocation and no native call, and already
 * has its hash for the Map that it is about to be looked up in.
 */
import { generate } from '../values/codegen.js'

const LONGEST = 24
const SLOT_BITS = 13
/**
 * Looking for a text that is not there costs more than making it. Texts of one length and first byte are mostly of one field, so each
 * such kind has a count. A miss adds two, and a hit takes one. At this it falls below zero, and so many are made with no look.
 */
const MOST_DOUBTS = 1024
const RESTING_TEXTS = 32_768

type TextReader = (bytes: Buffer, at: number) => string | undefined

/**
 * With each code spelt out there is no loop to foresee, and making the text takes half the time of a native call. A slot has the bytes
 * of the text last seen at it, as words. The text is kept only when it comes twice running.
 */
function readerOf(length: number): TextReader {
  const codes = Array.from({ length }, (_, index) => `code${index}`)
  const words = Array.from({ length: Math.ceil(length / 4) }, (_, index) => `word${index}`)
  const packed = (word: number): string =>
    codes
      .slice(4 * word, 4 * word + 4)
      .map((code, index) => `${code} << ${8 * index}`)
      .join(' | ')
  const hash = words.reduce((before, word) => `Math.imul(${before} ^ ${word}, 0x9e3779b1)`, '0')
  const seenOf = (word: number): string => `seen[slot * ${words.length} + ${word}]`
  return generate<TextReader>(
    {
      seen: new Int32Array(words.length << SLOT_BITS),
      texts: new Array(1 << SLOT_BITS).fill(undefined),
      doubts: new Int32Array(0x80),
    },
    `return (bytes, at) => {
      const ${codes.map((code, index) => `${code} = bytes[at + ${index}]`)}
      if ((${codes.join(' | ')}) > 0x7f) return undefined
      const doubt = doubts[code0]
      let kept = -1
      if (doubt < 0) doubts[code0] = doubt + 1
      else {
        const ${words.map((word, index) => `${word} = ${packed(index)}`)}
        const slot = ${hash} >>> ${32 - SLOT_BITS}
        if (${words.map((word, index) => `${seenOf(index)} === ${word}`).join(' && ')}) {
          const known = texts[slot]
          if (known !== undefined) {
            if (doubt > 0) doubts[code0] = doubt - 1
            return known
          }
          kept = slot
        } else {
          ${words.map((word, index) => `${seenOf(index)} = ${word}`).join('; ')}
          texts[slot] = undefined
        }
        doubts[code0] = doubt < ${MOST_DOUBTS} ? doubt + 2 : -${RESTING_TEXTS}
      }
      const text = String.fromCharCode(${codes})
      if (kept >= 0) texts[kept] = text
      return text
    }`,
  )
}

/** By length. They are functions apart so that none is inlined: the first text of a rare length would undo its caller's code. */
const readers: TextReader[] = Array.from({ length: LONGEST + 1 }, (_, length) => (bytes, at) => {
  readers[length] = length === 0 ? () => '' : readerOf(length)
  return readers[length](bytes, at)
})

/** The text of `bytes[start, end)` if it is short and ASCII, and otherwise undefined. */
export function shortAscii(bytes: Buffer, start: number, end: number): string | undefined {
  return end - start > LONGEST ? undefined : readers[end - start](bytes, start)
}
