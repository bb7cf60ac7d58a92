import { execFile } from 'node:child_process'
import { existsSync } from 'node:fs'
import { mkdir, mkdtemp, rename, rm, writeFile } from 'node:fs/promises'
import { homedir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'

export type KafkaVersion = '4.4.0' | '3.0.0'

export const run = promisify(execFile)

/** A folder of the user's cache, filled on first use. It appears whole or not at all, so processes may race for it. */
export async function cachedFolder(name: string, fill: (folder: string) => Promise<unknown>): Promise<string> {
  const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'tidemark')
  const folder = join(cache, name)
  if (existsSync(folder)) return folder
  await mkdir(cache, { recursive: true })
  const draft = await mkdtemp(`${folder}.draft-`)
  try {
    await fill(draft)
    await rename(draft, folder)
  } catch (error) {
    if (!existsSync(folder)) throw error
  } finally {
    await rm(draft, { recursive: true, force: true })
  }
  return folder
}

const ARTIFACTS: Record<KafkaVersion, readonly string[]> = {
  '4.4.0': ['org.apache.kafka:kafka_2.13:4.4.0', 'org.apache.kafka:kafka-tools:4.4.0', 'org.slf4j:slf4j-simple:1.7.36'],
  '3.0.0': ['org.apache.kafka:kafka_2.13:3.0.0', 'org.slf4j:slf4j-simple:1.7.36'],
}

/** The class path of Kafka's broker, clients and tools, which Maven fetches once. */
export function kafkaClassPath(version: KafkaVersion = '4.4.0'): Promise<string> {
  return mavenClassPath(`kafka-${version}`, ARTIFACTS[version])
}

/** The class path of some artifacts, each `group:name:version`, with all that they depend on. */
export async function mavenClassPath(title: string, artifacts: readonly string[]): Promise<string> {
  const folder = await cachedFolder(title, async (draft) => {
    const dependencies = artifacts.map((artifact) => {
      const [group, name, release] = artifact.split(':')
      return `<dependency><groupId>${group}</groupId><artifactId>${name}</artifactId><version>${release}</version></dependency>`
    })
    await writeFile(
      join(draft, 'pom.xml'),
      `<project><modelVersion>4.0.0</modelVersion><groupId>tidemark</groupId><artifactId>kafka</artifactId>
<version>1</version><dependencies>${dependencies.join('\n')}</dependencies></project>`,
    )
    await run('mvn', ['-B', '-q', 'dependency:copy-dependencies', '-DoutputDirectory=libs'], { cwd: draft }).catch(
      (error) => {
        throw new Error(`Maven could not fetch ${title}: ${error.stdout || error.message}`)
      },
    )
  })
  return join(folder, 'libs', '*')
}

/** For a JVM that should start quickly and stay small. */
export const QUICK_JVM = [
  '-Xmx512m',
  '-XX:+UseSerialGC',
  '-XX:TieredStopAtLevel=1',
  '-XX:-UsePerfData',
  '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn',
]
