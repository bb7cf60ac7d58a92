import type { VNode } from 'preact'
import { useEffect, useState } from 'preact/hooks'
import { messageOf } from '../../../engine/diagnostics/errors.js'
import type { PlanOutline } from '../../../engine/reports/job.js'
import type { Status } from '../../job/monitor.js'
import { type Polled, request, usePoll } from '../api.js'
import { Banner, Notice } from '../parts/basics.js'
import { type About, type Page, Shell } from '../parts/shell.js'
import { Overview } from './overview.js'
import { KeptRecords } from './records.js'
import { StateLookup } from './state.js'

/** Answers are a second apart, and one may wait two more for Kafka. */
const STALE_MILLIS = 4500

/** A frozen process neither answers nor refuses, so only the clock shows it. */
function useIsStale({ data, error }: Polled<Status>): boolean {
  const [overdue, setOverdue] = useState<Status>()
  useEffect(() => {
    const timer = setTimeout(() => setOverdue(data), STALE_MILLIS)
    return () => clearTimeout(timer)
  }, [data])
  return error !== undefined || (data !== undefined && overdue === data)
}

function Verdict({ status: { data, error, refresh }, isStale }: { status: Polled<Status>; isStale: boolean }): VNode {
  const [failure, setFailure] = useState<string>()
  if (isStale)
    return (
      <Banner
        tone="problem"
        headline="Out of date"
        reason={`${error ?? 'The server has stopped answering.'} Trying again.`}
      />
    )
  if (!data) return <Banner tone="neutral" headline="Loading" reason="asking the job how it stands." />
  const paused = data.workers.some((worker) => worker.paused)
  function toggle(): void {
    setFailure(undefined)
    request(paused ? 'resume' : 'pause', 'POST').then(refresh, (thrown: unknown) => setFailure(messageOf(thrown)))
  }
  return (
    <>
      <Banner tone={data.verdict.level} headline={data.verdict.headline} reason={data.verdict.reason}>
        <button type="button" class={paused ? 'primary' : ''} title="In this process only" onClick={toggle}>
          {paused ? 'Resume' : 'Pause'}
        </button>
      </Banner>
      {failure && <Notice error={failure} />}
    </>
  )
}

export function JobConsole({ about }: { about: About }): VNode {
  const status = usePoll<Status>('status', 1000)
  // Now and then, since a restart may bring another plan.
  const plan = usePoll<PlanOutline>('plan', 30_000).data
  const isStale = useIsStale(status)
  const overview = plan && status.data && (
    <div class={isStale || status.data.verdict.headline === 'Out of date' ? 'overview stale' : 'overview'}>
      <Overview plan={plan} status={status.data} />
    </div>
  )
  const pages: Page[] = [
    { path: '', title: 'Overview', render: () => overview },
    { path: 'records', title: 'Late and bad', render: () => <KeptRecords /> },
    { path: 'state', title: 'State', render: () => plan && <StateLookup plan={plan} /> },
  ]
  return (
    <Shell about={about} pages={pages}>
      <Verdict status={status} isStale={isStale} />
    </Shell>
  )
}
