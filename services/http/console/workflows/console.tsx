import './workflows.css'
import type { VNode } from 'preact'
import { useLayoutEffect } from 'preact/hooks'
import type { SchedulerHealth } from '../../../engine/reports/workflows.js'
import { usePoll } from '../api.js'
import { Banner } from '../parts/basics.js'
import { type About, type Page, Shell } from '../parts/shell.js'
import { dropSecondClick } from './actions.js'
import { viewOf } from './address.js'
import { Run } from './run.js'
import { Runs } from './runs.js'
import { Workflows } from './workflows.js'

const PAGES: Page[] = [
  { path: '', title: 'Workflows', render: () => <Workflows /> },
  {
    path: 'runs',
    title: 'Runs',
    render: (rest) => (/^\d+$/.test(rest) ? <Run key={rest} id={rest} /> : <Runs view={viewOf(rest)} />),
  },
]

const STALLED_MILLIS = 5000

export function SchedulerConsole({ about }: { about: About }): VNode {
  const { data, error } = usePoll<SchedulerHealth>('status', 2000)
  useLayoutEffect(() => {
    addEventListener('click', dropSecondClick, { capture: true })
    return () => removeEventListener('click', dropSecondClick, { capture: true })
  }, [])
  return (
    <Shell about={about} pages={PAGES}>
      {error && <Banner tone="problem" headline="Out of date" reason={`${error} Trying again.`} />}
      {data && data.triedAt - (data.tickedAt ?? 0) > STALLED_MILLIS && (
        <Banner tone="problem" headline="Stalled" reason="the history does not answer, so no run can start." />
      )}
      {data?.problems.map((problem) => (
        <Banner key={problem} tone="warning" headline="To fix" reason={problem} />
      ))}
    </Shell>
  )
}
