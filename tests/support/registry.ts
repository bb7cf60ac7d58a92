// Starts a real schema registry on loopback: Apicurio, in memory, through its Confluent API. It needs java, and mvn the
// first time, when building it takes some minutes.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdir, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { pathToFileURL } from 'node:url'
import { freePort } from '../../dev/kafka-broker.js'
import { cachedFolder, QUICK_JVM, run } from '../../dev/kafka-jars.js'

export interface Registry {
  /** For --registry. */
  readonly url: string
  /** It is also killed when this process ends, however that ends. */
  stop(): Promise<void>
}

const VERSION = '2.3.1.Final'
const START_TIMEOUT_MS = 240_000

const coordinates = (group: string, name: string, version?: string) =>
  `<groupId>${group}</groupId><artifactId>${name}</artifactId>${version ? `<version>${version}</version>` : ''}`

// Maven has Apicurio's parts but no jar to run. The two excluded parts are not there, and each has a stand-in.
const PROJECT = {
  'pom.xml': `<project><modelVersion>4.0.0</modelVersion>${coordinates('tidemark', 'registry', '1')}
<properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target></properties>
<dependencyManagement><dependencies>
  <dependency>${coordinates('io.apicurio', 'apicurio-registry', VERSION)}<type>pom</type><scope>import</scope></dependency>
</dependencies></dependencyManagement>
<dependencies>
  <dependency>${coordinates('io.apicurio', 'apicurio-registry-app', VERSION)}<exclusions>
    <exclusion>${coordinates('com.github.everit-org.json-schema', '*')}</exclusion>
    <exclusion>${coordinates('io.apicurio', 'apicurio-common-app-components-config-index')}</exclusion>
  </exclusions></dependency>
  <dependency>${coordinates('com.github.erosb', 'everit-json-schema', '1.14.1')}</dependency>
</dependencies>
<build><plugins><plugin>${coordinates('io.quarkus', 'quarkus-maven-plugin', '2.7.6.Final')}</plugin></plugins></build>
</project>`,
  'src/main/java/NoDynamicConfig.java': `package registry;
import io.apicurio.common.apps.config.DynamicConfigPropertyList;
public class NoDynamicConfig {
  @javax.enterprise.inject.Produces @javax.inject.Singleton
  DynamicConfigPropertyList properties() { return new DynamicConfigPropertyList(java.util.List.of()); }
}`,
  'src/main/resources/application.properties': `quarkus.index-dependency.app.group-id=io.apicurio
quarkus.index-dependency.app.artifact-id=apicurio-registry-app`,
}

async function build(folder: string): Promise<void> {
  // Apicurio's POMs name repositories of their own. An empty folder stands for them, so all comes from Maven's default.
  const mirror = `<id>none</id><mirrorOf>*,!central</mirrorOf><url>${pathToFileURL(join(folder, 'none'))}</url>`
  const files = { ...PROJECT, 'settings.xml': `<settings><mirrors><mirror>${mirror}</mirror></mirrors></settings>` }
  for (const [name, text] of Object.entries(files)) {
    await mkdir(dirname(join(folder, name)), { recursive: true })
    await writeFile(join(folder, name), text)
  }
  const goals = ['-B', '-q', '-gs', 'settings.xml', 'compile', 'jar:jar', 'quarkus:build']
  await run('mvn', goals, { cwd: folder, maxBuffer: 2 ** 26 }).catch((error) => {
    throw new Error(`Maven could not build Apicurio: ${(error.stdout || error.message).slice(-3000)}`)
  })
}

// Standard input is a pipe from this process, so it ends when this process does.
const DIE_WITH_PARENT = 'exec 3<&0; (read _ <&3; kill -9 $$) >/dev/null 2>&1 & exec java "$@"'

export async function startRegistry(): Promise<Registry> {
  const jar = join(await cachedFolder(`apicurio-${VERSION}`, build), 'target', 'registry-1-runner.jar')
  const port = await freePort()
  // With registry.ccompat.use-canonical-hash, Apicurio gives a record's fields back sorted, and every client misreads.
  const settings = ['-Dquarkus.http.host=127.0.0.1', `-Dquarkus.http.port=${port}`, '-Dregistry.enable.sentry=false']
  const java = spawn('sh', ['-c', DIE_WITH_PARENT, 'sh', ...QUICK_JVM, ...settings, '-jar', jar])
  let log = ''
  for (const stream of [java.stdout, java.stderr]) stream.on('data', (text) => (log = `${log}${text}`.slice(-3000)))
  const exited = once(java, 'exit')
  const stop = async () => {
    java.kill('SIGKILL')
    await exited
  }
  const url = `http://127.0.0.1:${port}/apis/ccompat/v6`
  const deadline = Date.now() + START_TIMEOUT_MS
  while (!(await fetch(`${url}/subjects`).catch(() => undefined))?.ok) {
    if (java.exitCode !== null || Date.now() > deadline) {
      await stop()
      throw new Error(`Apicurio did not start:\n${log}`)
    }
    await sleep(200)
  }
  return { url, stop }
}
