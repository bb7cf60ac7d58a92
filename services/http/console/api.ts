import { useEffect, useState } from 'preact/hooks'
import { messageOf } from '../../engine/diagnostics/errors.js'

/** In session storage, not a cookie: a browser sends a cookie for any page that asks, and this only for ours. */
const TOKEN = 'tidemark-token'

/** Fired on the window when the server asks for a token. */
export const UNAUTHORIZED = 'tidemark-unauthorized'

export function hasToken(): boolean {
  return sessionStorage.getItem(TOKEN) !== null
}

export function setToken(token: string | null): void {
  if (token === null) sessionStorage.removeItem(TOKEN)
  else sessionStorage.setItem(TOKEN, token)
}

/** Calls a route under /api. The address is relative, so that a proxy may serve the console under a path. */
export async function request<Answer>(path: string, method = 'GET', body?: object): Promise<Answer> {
  const headers = new Headers()
  if (hasToken()) headers.set('authorization', `Bearer ${sessionStorage.getItem(TOKEN)}`)
  if (body) headers.set('content-type', 'application/json')
  const init = { method, headers, body: body && JSON.stringify(body), signal: AbortSignal.timeout(35_000) }
  const response = await fetch(`api/${path}`, init).catch(() => {
    throw new Error('The server does not answer.')
  })
  if (response.ok) return response.json()
  if (response.status === 401) dispatchEvent(new Event(UNAUTHORIZED))
  // A proxy's error page is not JSON.
  const failure = await response.json().catch(() => ({}))
  throw new Error(failure.error ?? `The server answered ${response.status}.`)
}

export interface Polled<Answer> {
  /** The last answer, which stays through a failure. */
  readonly data?: Answer
  readonly error?: string
  refresh(): void
}

/** Asks again `millis` after each answer while the tab is in view. With no `millis`, asks until it has one answer. */
export function usePoll<Answer>(path: string, millis?: number): Polled<Answer> {
  const [latest, setLatest] = useState<{ path: string; data?: Answer; error?: string }>({ path })
  const [round, setRound] = useState(0)
  useEffect(() => {
    let timer: number | undefined
    let current = true
    async function ask(): Promise<void> {
      const result: { data?: Answer; error?: string } = await request<Answer>(path).then(
        (data) => ({ data }),
        (error: unknown) => ({ error: messageOf(error) }),
      )
      if (!current) return
      setLatest((earlier) => ({ path, data: earlier.path === path ? earlier.data : undefined, ...result }))
      if (millis !== undefined || result.error) wait()
    }
    function wait(): void {
      timer = window.setTimeout(document.hidden ? wait : ask, millis ?? 2000)
    }
    void ask()
    return () => {
      current = false
      clearTimeout(timer)
    }
  }, [path, millis, round])
  return { ...(latest.path === path && latest), refresh: () => setRound((count) => count + 1) }
}
