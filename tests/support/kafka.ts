import { randomBytes } from 'node:crypto'
import { describeWith } from './programs.js'

export * from './kafka-clients.js'

/** A suite that needs a real broker, and Java's client to check it with. */
export function describeKafka(name: string, suite: () => void): void {
  describeWith(['java', 'javac', 'mvn'], name, suite)
}

/** The address of the broker that all test files share. The first call of a run starts it, so call it in `beforeAll`. */
export async function sharedKafka(): Promise<string> {
  const response = await fetch(process.env.SHARED_KAFKA_URL!)
  if (!response.ok) throw new Error(await response.text())
  return response.text()
}

/** A name for a topic, group or app that no other test has. */
export function uniqueName(prefix = 'test'): string {
  return `${prefix}-${randomBytes(5).toString('hex')}`
}
