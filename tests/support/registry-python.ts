// Confluent's own Python client, fastavro and protoc, to check our bytes with. They need python3, and pip the first time.
import { join } from 'node:path'
import { cachedFolder, run } from '../../dev/kafka-jars.js'

const VERSION = '2.16.2'

/** Runs a script that finds `input` as `given`, and returns what it leaves in `result`. Both travel as JSON. */
export async function withConfluentClient(script: string, input: unknown): Promise<any> {
  const folder = await cachedFolder(`confluent-python-${VERSION}-all`, (draft) => {
    const wanted = [
      `confluent-kafka[avro,json,protobuf,schemaregistry]==${VERSION}`,
      'fastavro[snappy,zstandard]',
      'grpcio-tools',
    ]
    return run('python3', ['-m', 'pip', 'install', '--quiet', '--target', join(draft, 'packages'), ...wanted])
  })
  const program = `import json, sys\ngiven = json.load(sys.stdin)\n${script}\njson.dump(result, sys.stdout)`
  const env = { ...process.env, PYTHONPATH: join(folder, 'packages') }
  const running = run('python3', ['-c', program], { env, maxBuffer: 2 ** 28 })
  running.child.stdin!.end(JSON.stringify(input))
  return JSON.parse((await running).stdout)
}
