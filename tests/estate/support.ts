import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { runTidemark, startTidemark } from '../../dev/workers.js'
import { scratch } from '../stream/support.js'
import type { ReadRecord } from '../support/kafka.js'

/** A folder with these files, and the command as it runs there. */
export function project(files: Record<string, string> = {}, folder = scratch()) {
  const write = (name: string, text: string) => {
    mkdirSync(dirname(join(folder, name)), { recursive: true })
    writeFileSync(join(folder, name), text)
  }
  for (const [name, text] of Object.entries(files)) write(name, text)
  const read = (name: string) => readFileSync(join(folder, name), 'utf8')
  return {
    folder,
    write,
    read,
    rows: (name: string) => linesOf(read(name)),
    start: (...args: string[]) => startTidemark(args, { cwd: folder }),
    run: (...args: string[]) => runTidemark(args, { cwd: folder }),
    async fail(...args: string[]) {
      const started = startTidemark(args, { cwd: folder })
      return `${await started.exited} ${started.stderr}`
    },
  }
}

export const linesOf = (text: string): any[] => text.split('\n').flatMap((line) => (line ? JSON.parse(line) : []))

export const topologyOf = (body: string, imports = '') =>
  `import { agg, avro, codec, jsonSchema, protobuf, schema, text, topology, tumbling } from 'tidemark'\n${imports}\nexport default topology('trial', (t) => {\n${body}\n})\n`

/** As `name=value`, with each byte as a character, and without the time that every result has. */
export const headersIn = ({ headers }: Pick<ReadRecord, 'headers'>) =>
  headers.flatMap(([name, value]) => (name === 'tidemark.time' ? [] : `${name}=${value?.toString('latin1')}`))
