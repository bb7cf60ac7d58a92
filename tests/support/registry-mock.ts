// A schema registry on loopback that a test can take down, lock or fill by hand. tests/slow has the real one.
import { once } from 'node:events'
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http'
import { createServer as createTlsServer } from 'node:https'
import type { AddressInfo } from 'node:net'

interface Entry {
  readonly id: number
  readonly subject: string
  readonly version: number
  readonly schema: string
  readonly schemaType?: string
  readonly references?: readonly { name: string; subject: string; version: number }[]
}

const BASE = '/registry/v1'

export class MockRegistry {
  url = ''
  /** Each as `METHOD path`, without the base. */
  readonly requests: string[] = []
  /** While set, every request gets this status, or has its connection cut. */
  outage?: number | 'reset'
  /** The Authorization header that a request must have. */
  authorization?: string
  /** The status and code with which registering is refused. */
  refusal?: [status: number, code: number]
  /** So many of the next registrations meet another of the same subject. */
  conflicts = 0
  private readonly entries: Entry[] = []
  private readonly server

  private constructor(tls?: { key: string; cert: string }) {
    const serve = (request: IncomingMessage, response: ServerResponse) => void this.serve(request, response)
    this.server = tls ? createTlsServer(tls, serve) : createServer(serve)
  }

  static async start(tls?: { key: string; cert: string }): Promise<MockRegistry> {
    const mock = new MockRegistry(tls)
    await once(mock.server.listen(0, '127.0.0.1'), 'listening')
    mock.url = `http${tls ? 's' : ''}://127.0.0.1:${(mock.server.address() as AddressInfo).port}${BASE}`
    return mock
  }

  async stop(): Promise<void> {
    this.server.closeAllConnections()
    await new Promise((resolve) => this.server.close(resolve))
  }

  /** Registers a schema, and returns its id. */
  add(subject: string, schema: unknown, more: Pick<Entry, 'schemaType' | 'references'> = {}): number {
    const version = this.entries.filter((entry) => entry.subject === subject).length + 1
    return this.entries.push({
      id: this.entries.length + 1,
      subject,
      version,
      schema: more.schemaType ? String(schema) : JSON.stringify(schema),
      ...more,
    })
  }

  private async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const path = request.url!.split('?')[0]
    const text = Buffer.concat(await request.toArray()).toString()
    this.requests.push(`${request.method} ${path.replace(BASE, '')}`)
    if (this.outage === 'reset') return void request.socket.destroy()
    const [status, body] = this.answer(path, request.headers.authorization, text ? JSON.parse(text) : {})
    response.writeHead(status, { 'content-type': 'application/vnd.schemaregistry.v1+json' }).end(JSON.stringify(body))
  }

  private answer(
    path: string,
    authorization: string | undefined,
    { schema: posted, ...more }: Partial<Entry>,
  ): [number, object] {
    const error = (status: number, code = status): [number, object] => [
      status,
      { error_code: code, message: `error ${code}` },
    ]
    const found = (entry?: Entry): [number, object] => (entry ? [200, entry] : error(404, 40403))
    if (typeof this.outage === 'number') return error(this.outage)
    if (this.authorization && authorization !== this.authorization) return error(401)
    if (!path.startsWith(`${BASE}/`)) return error(404)
    const [kind, name, part, version] = path
      .slice(BASE.length + 1)
      .split('/')
      .map(decodeURIComponent)
    if (kind === 'schemas') return found(this.entries[Number(part) - 1])
    const versions = this.entries.filter((entry) => entry.subject === name)
    if (!posted) return found(versions.at(version === 'latest' ? -1 : Number(version) - 1))
    const same = versions.find((entry) => entry.schema === posted)
    if (part !== 'versions') return found(same)
    if (this.conflicts-- > 0) return error(409, 409)
    return this.refusal
      ? error(...this.refusal)
      : [200, { id: same?.id ?? this.add(name, more.schemaType ? posted : JSON.parse(posted), more) }]
  }
}
