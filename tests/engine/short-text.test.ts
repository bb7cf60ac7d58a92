import { expect, it } from 'vitest'
import { Random } from '../../dev/random.js'
import { shortAscii } from '../../services/engine/bytes/text.js'

const plain = (bytes: Buffer) =>
  bytes.length > 24 || bytes.some((byte) => byte > 0x7f) ? undefined : bytes.toString('latin1')

it('gives the text of any bytes, whether texts recur, stop recurring or recur again', () => {
  const random = new Random(1)
  const anyText = () => Buffer.from(random.list(random.int(0, 26), () => random.pick([0, 0, 1, 97, 98, 0x7f, 0x7f])))
  // These are all of one kind, and many more than the slots.
  const id = (count: number) => Buffer.from(`id-${String(random.int(0, count)).padStart(7, '0')}`)
  const wrong: string[] = []
  for (const [next, count] of [
    [anyText, 50_000],
    [() => id(500), 20_000],
    [() => id(9_000_000), 50_000],
    [() => id(500), 50_000],
  ] as const) {
    for (let left = count; left > 0; left--) {
      const text = next()
      if (text.length > 0 && random.chance(0.02)) text[random.int(0, text.length - 1)] |= 0x80
      const padded = Buffer.concat([Buffer.of(0xff), text, Buffer.of(0xff)])
      if (shortAscii(padded, 1, 1 + text.length) !== plain(text)) wrong.push(text.toString('hex'))
    }
  }
  expect(wrong).toEqual([])
})
