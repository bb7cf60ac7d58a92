import { createInterface } from 'node:readline/promises'
import { CancelledError, TidemarkError } from '../../engine/diagnostics/errors.js'

/** Asks before a change to a job that cannot be undone. */
export async function confirm(appId: string, signal: AbortSignal): Promise<void> {
  if (!process.stdin.isTTY) throw new TidemarkError('Nothing was changed. To do this, add --yes.')
  const terminal = createInterface({ input: process.stdin, output: process.stderr, terminal: false })
  const closed = new Promise<string>((resolve) => terminal.once('close', () => resolve('')))
  const asked = terminal.question("Type the job's name to go on: ", { signal })
  const answer = await Promise.race([asked, closed]).finally(() => terminal.close())
  if (answer.trim() !== appId) throw new CancelledError('Nothing was changed.')
}
