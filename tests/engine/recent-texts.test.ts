import { expect, it } from 'vitest'
import { Random } from '../../dev/random.js'
import { ByteReader } from '../../services/engine/bytes/reader.js'
import { ByteWriter } from '../../services/engine/bytes/writer.js'
import { readText, writeText } from '../../services/engine/values/codec.js'
import { FlatScanner } from '../../services/formats/json/flat.js'
import { writeJsonString } from '../../services/formats/json/print-any.js'

it('writes a text as it was read, whatever has been read since and whatever has become of its bytes', () => {
  const random = new Random(5)
  const scanner = new FlatScanner([{ key: 'text' }], Number)
  const [source, out] = [new ByteWriter(), new ByteWriter()]
  const readers = [
    (text: string) => {
      writeText(source, text)
      return readText(new ByteReader(source.bytes))
    },
    (text: string) => {
      source.utf8(JSON.stringify({ text }))
      expect(scanner.scan(source.bytes, 0, source.length)).toBe(true)
      return scanner.values[0] as string
    },
  ]
  for (let round = 0; round < 1000; round++) {
    const length = random.pick([25, 32, 33, 40, 41, 254, 255, 256])
    const given = random.list(3, () => {
      const letters = random.list(length, () => random.pick(['a', 'b', '\x7f']))
      letters[random.int(0, length - 1)] = random.pick(['c', 'c', 'c', '"', '\0', 'é', '\ud83d'])
      return letters.join('')
    })
    const read = given.map((text) => {
      source.length = 0
      return random.pick(readers)(text)
    })
    source.bytes.fill(0)
    for (const [at, text] of read.entries()) {
      out.length = 0
      writeJsonString(out, text)
      expect(JSON.parse(out.bytes.toString('utf8', 0, out.length))).toBe(given[at])
      out.length = 0
      writeText(out, text)
      expect(readText(new ByteReader(out.bytes))).toBe(given[at])
    }
  }
})
