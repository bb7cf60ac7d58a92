import { spawnSync } from 'node:child_process'

export const KAFKA_NEEDS = 'Starting Kafka needs Java 17 or later and Maven (`java` and `mvn` on the PATH).'

export function canStartKafka(): boolean {
  return ['java', 'mvn'].every((program) => spawnSync(program, ['--version']).status === 0)
}
