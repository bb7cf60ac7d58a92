/** The main module of a workflow run's thread. */
import { serveRun } from '../scheduler/thread.js'

await serveRun(async () => {
  throw new Error('This build cannot run replays.')
})
