// Stands in for a kubelet: it starts the command with an admitted pod's own arguments, variables and volumes. Only the
// listen address, the port and the roots of the mount paths differ.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { onTestFinished } from 'vitest'
import { freePort } from '../../dev/kafka-broker.js'
import { MAIN } from '../../dev/workers.js'
import { scratch, until } from '../stream/support.js'
import type { Kubernetes } from '../support/kubernetes.js'

export interface Image {
  readonly entrypoint: readonly string[]
  readonly workdir: string
  readonly env?: Readonly<Record<string, string>>
}

/** The first pod with these labels, once admission has let one in. */
export async function admittedPod(cluster: Kubernetes, labels: string, fits = (_pod: any) => true): Promise<any> {
  let pod: any
  await until(async () => {
    const { items } = await cluster.get('pods', '-l', labels)
    pod = items.find((each: any) => each.status.phase === 'Pending' && !each.metadata.deletionTimestamp && fits(each))
    return pod
  }).toBeDefined()
  return pod
}

export async function secretText(cluster: Kubernetes, name: string, key: string): Promise<string> {
  return Buffer.from((await cluster.get('secret', name)).data[key], 'base64').toString()
}

async function filesOf(cluster: Kubernetes, pod: any, volume: any): Promise<[path: string, text: string][]> {
  if (volume.configMap) {
    const { data } = await cluster.get('configmap', volume.configMap.name)
    return volume.configMap.items?.map(({ key, path }: any) => [path, data[key]]) ?? Object.entries(data)
  }
  const asked = volume.projected?.sources[0].serviceAccountToken
  if (asked) {
    const token = await cluster.kubectl('create', 'token', pod.spec.serviceAccountName, `--audience=${asked.audience}`)
    return [[asked.path, token.trim()]]
  }
  const secrets = (volume.projected?.sources ?? []).flatMap(({ secret }: any) =>
    secret.items.map(async ({ key, path }: any) => [path, await secretText(cluster, secret.name, key)]),
  )
  return Promise.all(secrets)
}

/** With the kubelet's layout: the files are in a hidden folder, behind two links. */
function project(folder: string, files: readonly [string, string][]): void {
  mkdirSync(folder, { recursive: true })
  if (files.length === 0) return
  for (const [path, text] of files) {
    mkdirSync(dirname(join(folder, '..2024', path)), { recursive: true })
    writeFileSync(join(folder, '..2024', path), text)
  }
  symlinkSync('..2024', join(folder, '..data'))
  for (const top of new Set(files.map(([path]) => path.split('/')[0]))) symlinkSync(`..data/${top}`, join(folder, top))
}

export async function startPod(cluster: Kubernetes, pod: any, image?: Image) {
  const [container] = pod.spec.containers
  const [root, port] = [scratch(), await freePort()]
  const mounts: string[] = container.volumeMounts.map(({ mountPath }: any) => mountPath)
  for (const { name, mountPath } of container.volumeMounts) {
    const volume = pod.spec.volumes.find((each: any) => each.name === name)
    project(join(root, mountPath), await filesOf(cluster, pod, volume))
  }

  const variables: Record<string, string> = {}
  const localize = (text: string) =>
    text
      .replace(/\$\$|\$\(([^)]*)\)/g, (match, name) => (match === '$$' ? '$' : (variables[name] ?? match)))
      .replace(/(?<=^|=)\/[^=]*$/, (path) => (mounts.some((mount) => path.startsWith(mount)) ? root + path : path))
      .replace(/^--host=0\.0\.0\.0$/, '--host=127.0.0.1')
      .replace(`--port=${container.ports?.[0].containerPort}`, `--port=${port}`)
  for (const { name, value, valueFrom } of container.env ?? []) {
    const secret = valueFrom?.secretKeyRef
    variables[name] = secret ? await secretText(cluster, secret.name, secret.key) : localize(value)
  }

  const [program, ...first] = image?.entrypoint ?? [process.execPath, MAIN]
  const child = spawn(program, [...first, ...container.args.map(localize)], {
    cwd: container.workingDir ? root + container.workingDir : (image?.workdir ?? scratch()),
    env: {
      PATH: process.env.PATH,
      AWS_EC2_METADATA_DISABLED: 'true',
      AWS_ENDPOINT_URL: process.env.AWS_ENDPOINT_URL,
      ...image?.env,
      TMPDIR: join(root, 'tmp'),
      ...variables,
    },
    stdio: ['ignore', 'pipe', 'pipe'],
  })
  let log = ''
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (log += text))
  const exited = once(child, 'close').then(([status]) => ({ status, log }))
  const kill = (signal: NodeJS.Signals) => {
    child.kill(signal)
    return exited
  }
  onTestFinished(async () => void (await kill('SIGKILL')))

  const request = (path: string, token = '') =>
    fetch(`http://127.0.0.1:${port}${path}`, { headers: { authorization: `Bearer ${token}` } })
  return {
    root,
    exited,
    kill,
    request,
    /** Waits until all three of the container's probes pass. */
    async ready() {
      for (const { httpGet } of [container.startupProbe, container.livenessProbe, container.readinessProbe]) {
        if (httpGet.port !== container.ports[0].name) throw new Error(`No port is named ${httpGet.port}`)
        const answer = () => request(httpGet.path).then(({ status }) => status, String)
        await until(async () => (child.exitCode === null ? await answer() : 200)).toBe(200)
        if (child.exitCode !== null) throw new Error(`The container ended:\n${(await exited).log}`)
      }
    },
  }
}

/** Runs a Job's pod to its end, and tells the API server how it ended. */
export async function completePod(cluster: Kubernetes, pod: any) {
  const { exited, root } = await startPod(cluster, pod)
  const result = await exited
  const patch = JSON.stringify({ status: { phase: result.status === 0 ? 'Succeeded' : 'Failed' } })
  await cluster.kubectl('patch', 'pod', pod.metadata.name, '--subresource=status', '--type=merge', '-p', patch)
  return { ...result, root }
}
