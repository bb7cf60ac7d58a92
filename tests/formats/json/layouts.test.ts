import fc from 'fast-check'
import { expect, test } from 'vitest'
import { markSteady } from '../../../services/engine/bytes/steady.js'
import { Layouts } from '../../../services/formats/json/layouts.js'

/** Reads objects of one member, or gives undefined where the layout does not fit. */
function readerLike(value: string, key = 'a') {
  const lesson = Buffer.from(`{"${key}":${value}}`)
  const layouts = new Layouts([{ key }])
  layouts.learn(lesson, 0, lesson.length, [[lesson.length - 1 - value.length, lesson.length - 1, 0]])
  return (bytes: Buffer, start = 0, end = bytes.length) => {
    const values: unknown[] = []
    layouts.scan(bytes, new DataView(bytes.buffer, bytes.byteOffset, bytes.length), start, end, values)
    return values[0]
  }
}

test('a number of up to 15 characters is read as JSON.parse reads it, and any other spelling is left', () => {
  const read = readerLike('1')
  const digits = fc.string({ unit: fc.constantFrom(...'00123456799'), maxLength: 17, size: 'max' })
  const number = fc.tuple(fc.constantFrom('', '', '-', '+', '--'), digits, fc.constantFrom('', '.', '.', 'e'), digits)
  let taken = 0
  fc.assert(
    fc.property(number, fc.nat(20), (parts, length) => {
      const text = parts.join('').slice(0, length)
      const isTaken = /^-?(0|[1-9]\d*)(\.\d+)?$/.test(text) && text.replace('-', '').length <= 15
      expect(read(Buffer.from(`{"a":${text}}`))).toBe(isTaken ? JSON.parse(text) : undefined)
      if (isTaken) taken++
    }),
    { seed: 1, numRuns: 20_000 },
  )
  expect(taken).toBeGreaterThan(4000)
})

test('a string is taken only if every byte at every place is plain', () => {
  const read = readerLike('"x"')
  for (let byte = 0; byte < 256; byte++) {
    const isOdd = byte < 0x20 || byte > 0x7f || '"\\'.includes(String.fromCharCode(byte))
    for (let place = 0; place < 70; place++) {
      const text = `${' '.repeat(place)}${String.fromCharCode(byte)}!`
      expect(read(Buffer.from(`{"a":"${text}"}`, 'latin1'))).toBe(isOdd ? undefined : text)
    }
  }
})

test('every byte of a long key counts', () => {
  const key = 'k'.repeat(50)
  const read = readerLike('1', key)
  const bytes = Buffer.from(`{"${key}":7}`)
  expect(read(bytes)).toBe(7)
  for (const at of bytes.keys()) expect(read(Buffer.from(bytes).fill('x', at, at + 1))).toBeUndefined()
})

test('an object that is cut short is not completed by what follows it', () => {
  const read = readerLike('"x"')
  const bytes = markSteady(Buffer.from('{"a":"some"}'.repeat(100)))
  for (let start = 0; start < bytes.length; start += 12) {
    expect(read(bytes, start, start + 12)).toBe('some')
    for (let length = 0; length < 12; length++) expect(read(bytes, start, start + length)).toBeUndefined()
  }
})

test('a buffer that is written again is read anew, unless it was said to be steady', () => {
  const read = readerLike('1')
  const bytes = Buffer.from('{"a":1}'.repeat(50))
  for (let start = 0; start < bytes.length; start += 7) {
    bytes.fill(`{"a":${start % 10}}`)
    expect(read(bytes, start, start + 7)).toBe(start % 10)
  }
})

test('objects of any size are read in any order from buffers that take turns', () => {
  const read = readerLike('"x"')
  const sizes = fc.array(fc.oneof({ arbitrary: fc.nat(300), weight: 20 }, fc.nat(65_528)), {
    minLength: 1,
    size: 'medium',
  })
  const turns = fc.array(fc.tuple(fc.nat(1), fc.nat(), fc.nat(30)))
  fc.assert(
    fc.property(sizes, turns, (lengths, reads) => {
      const texts = ['p', 'q'].map((mark) =>
        lengths.map((length, at) => `${mark}${at}`.repeat(length).slice(0, length)),
      )
      const buffers = texts.map((all) => markSteady(Buffer.from(all.map((text) => `{"a":"${text}"}`).join(''))))
      const startOf = (at: number) => lengths.slice(0, at).reduce((sum, length) => sum + length + 8, 0)
      for (const [which, first, count] of reads)
        for (let at = first % lengths.length, left = count; at < lengths.length && left >= 0; at++, left--)
          expect(read(buffers[which], startOf(at), startOf(at + 1))).toBe(texts[which][at])
    }),
    { seed: 2, numRuns: 150 },
  )
  expect(read(Buffer.from(`{"a":"${'x'.repeat(65_528)}"}`))).toHaveLength(65_528)
  expect(read(Buffer.from(`{"a":"${'x'.repeat(65_529)}"}`))).toBeUndefined()
})

test('more layouts can be in use than the matcher has places for', () => {
  const readers = Array.from({ length: 200 }, (_, number) => readerLike('1', `k${number}`))
  for (const round of [1, 2]) {
    for (const [number, read] of readers.entries()) {
      expect(read(Buffer.from(`{"k${number}":${round}}`))).toBe(round)
      expect(read(Buffer.from(`{"k${number + 64}":${round}}`))).toBeUndefined()
    }
  }
})
