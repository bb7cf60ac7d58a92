import { createRequire } from 'node:module'
import { join } from 'node:path'
import { param, type RunContext, workflow } from 'tidemark'

const SAMPLE_PROGRAM = join(
  createRequire(import.meta.url).resolve('tidemark/package.json'),
  '../topologies/samples/fetch-trades.mjs',
)

// A path that is left empty goes in the workflow's own folder, where it can overwrite nothing of the user's.
const params = {
  program: param.string({ default: '' }),
  trades: param.string({ default: '' }),
  prices: param.string({ default: '' }),
}

function pathOf(name: 'trades' | 'prices', run: RunContext<Record<keyof typeof params, string>>): string {
  return run.params[name] || join(run.folder, `${name}.csv`)
}

export default workflow(
  'fetch-and-summarize',
  {
    description: 'Fetches trades with an outside program, then replays prices over them',
    params,
    lockedParams: ['program', 'trades', 'prices'],
  },
  (w) => {
    const fetch = w.program('fetch', {
      command: (run) => [
        ...(run.params.program ? [run.params.program] : [process.execPath, SAMPLE_PROGRAM]),
        pathOf('trades', run),
      ],
      env: (run) => ({ SCHEDULED_AT: run.scheduledAt.toISOString() }),
    })

    w.replay('summarize', {
      after: fetch,
      topology: 'prices',
      in: (run) => ({ trades: pathOf('trades', run) }),
      out: (run) => ({ prices: pathOf('prices', run) }),
    })

    w.call('report-failure', {
      onError: fetch,
      run: (step) => step.log(`The prices were left as they were, because: ${step.error(fetch)}`),
    })
  },
)
