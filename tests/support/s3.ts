import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { createServer, type IncomingMessage, request } from 'node:http'
import type { AddressInfo } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { CreateBucketCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3'
import { freePort } from '../../dev/kafka-broker.js'

/** For `describeWith`. */
export const S3 = ['weed']

/** `cutRequest` ends the connection before the server hears of it, and `cutAnswer` after half of the answer's body. */
export type Fault = 'pass' | 'cutRequest' | 'cutAnswer' | 'busy'

export interface S3Server {
  /** Of a proxy in front of the server. It keeps the Host header, which is signed. */
  readonly endpoint: string
  /** It goes to the server itself. */
  readonly client: S3Client
  faultFor(asked: IncomingMessage): Fault | Promise<Fault>
  stop(): Promise<void>
}

/** SeaweedFS on loopback, with the bucket `lake` and the keys that `aws-setup.ts` sets. */
export async function startS3(): Promise<S3Server> {
  const folder = mkdtempSync(join(tmpdir(), 'tidemark-s3-'))
  const ports: Record<string, number> = {}
  for (const part of ['master', 'volume', 'filer', 's3'])
    for (const kind of ['port', 'port.grpc']) ports[`${part}.${kind}`] = await freePort()
  const flags = `server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=64 -volume.max=100 -filer -s3 -s3.port.iceberg=0`
  const server = spawn(
    'weed',
    [...flags.split(' '), ...Object.entries(ports).map(([name, port]) => `-${name}=${port}`)],
    {
      cwd: folder,
      stdio: 'ignore',
    },
  )
  const kill = () => server.kill('SIGKILL')
  process.on('exit', kill)
  const port = ports['s3.port']
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true'
  const client = new S3Client({ endpoint: `http://127.0.0.1:${port}`, forcePathStyle: true, maxAttempts: 1 })
  for (let attempt = 1; ; attempt++) {
    await client.send(new CreateBucketCommand({ Bucket: 'lake' })).catch(() => {})
    const failure = await client
      .send(new PutObjectCommand({ Bucket: 'lake', Key: 'ready', Body: Buffer.alloc(100_000) }))
      .then(
        () => undefined,
        (error) => error,
      )
    if (!failure) break
    if (attempt === 600 || server.exitCode !== null) throw failure
    await sleep(200)
  }

  const proxy = createServer(async (asked, answer) => {
    const fault = await s3.faultFor(asked)
    if (fault === 'cutRequest') return answer.destroy()
    if (fault === 'busy') return answer.writeHead(503).end('<Error><Code>SlowDown</Code></Error>')
    const { method, url: path, headers } = asked
    const onward = request({ host: '127.0.0.1', port, method, path, headers }, async (given) => {
      answer.writeHead(given.statusCode ?? 500, given.headers)
      if (fault === 'pass') return given.pipe(answer)
      const body = Buffer.concat(await given.toArray())
      answer.write(body.subarray(0, body.length >> 1), () => setTimeout(() => answer.destroy(), 20))
    })
    onward.on('error', () => answer.destroy())
    asked.on('error', () => onward.destroy()).pipe(onward)
  }).listen(0, '127.0.0.1')
  await once(proxy, 'listening')
  const s3: S3Server = {
    endpoint: `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`,
    client,
    faultFor: () => 'pass',
    async stop() {
      proxy.close()
      proxy.closeAllConnections()
      process.off('exit', kill)
      kill()
      await once(server, 'exit')
      rmSync(folder, { recursive: true, force: true })
    },
  }
  return s3
}
