import { mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { type ReplayOptions, replay, type Topology } from 'tidemark'

/** Replays files, and gives the rows of the named sinks, and of the rejects if they are named, as JSON has them. */
export async function replayed(topology: Topology, inputs: ReplayOptions['in'], ...sinks: string[]): Promise<any[][]> {
  const folder = mkdtempSync(join(tmpdir(), 'tidemark-replayed-'))
  const paths = sinks.map((name) => join(folder, `${name}.jsonl`))
  const { rejects, ...out } = Object.fromEntries(sinks.map((name, index) => [name, paths[index]]))
  try {
    await replay(topology, { in: inputs, out, rejects })
    return paths.map((path) =>
      readFileSync(path, 'utf8')
        .split('\n')
        .filter(Boolean)
        .map((line) => JSON.parse(line)),
    )
  } finally {
    rmSync(folder, { recursive: true })
  }
}
