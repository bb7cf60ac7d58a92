import { expect, it } from 'vitest'
import { Random } from '../../dev/random.js'
import { frameReader } from '../../services/kafka/response-frames.js'
import { readInto } from '../simulation/network.js'

function listening() {
  const told: unknown[] = []
  const reader = frameReader({
    onAnswer: (id, payload) => told.push([id, payload.toString('hex')]),
    onMalformed: () => told.push('malformed'),
  })
  return { told, reader }
}

it('gives the same answers wherever the bytes are cut', () => {
  const random = new Random(3)
  for (const longestPiece of [1, 5, 300, 100_000]) {
    const payloads = random.list(30, () =>
      Buffer.from(random.list(random.pick([0, 1, 50, 9000]), () => random.int(0, 255))),
    )
    const bytes = Buffer.concat(
      payloads.flatMap((payload, id) => [Buffer.from(Int32Array.of(payload.length + 4, id).buffer).swap32(), payload]),
    )
    const { told, reader } = listening()
    for (let at = 0, end = 0; at < bytes.length; at = end) {
      end = at + random.int(1, longestPiece)
      readInto(reader, bytes.subarray(at, end))
    }
    expect(told).toEqual(payloads.map((payload, id) => [id, payload.toString('hex')]))
  }
})

it.each(['HTTP/1.1 400 Bad Request', '\0\0\0\0', '\xff\xff\xff\xff'])('tells once that %j is no answer', (text) => {
  const { told, reader } = listening()
  readInto(reader, Buffer.from(text.repeat(5000), 'latin1'))
  expect(told).toEqual(['malformed'])
})
