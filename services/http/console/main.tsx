import './styles/main.css'
import { type ComponentType, render, type VNode } from 'preact'
import { useLayoutEffect, useState } from 'preact/hooks'
import { UNAUTHORIZED, usePoll } from './api.js'
import { JobConsole } from './job/console.js'
import { Notice } from './parts/basics.js'
import type { About } from './parts/shell.js'
import { SignIn } from './parts/sign-in.js'
import { applyTheme } from './parts/theme.js'
import { SchedulerConsole } from './workflows/console.js'

/** By `Service.kind`. */
const CONSOLES: Record<string, ComponentType<{ about: About }>> = {
  job: JobConsole,
  scheduler: SchedulerConsole,
}

function Connected(): VNode {
  const { data: about, error } = usePoll<About>('about')
  if (!about) return <Notice error={error}>Loading…</Notice>
  const Console = CONSOLES[about.kind]
  return <Console about={about} />
}

function App(): VNode {
  const [locked, setLocked] = useState(false)
  useLayoutEffect(() => addEventListener(UNAUTHORIZED, () => setLocked(true)), [])
  return locked ? <SignIn onDone={() => setLocked(false)} /> : <Connected />
}

applyTheme()
render(<App />, document.body)
