import type { VNode } from 'preact'
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks'
import { usePoll } from '../api.js'
import { Notice } from '../parts/basics.js'

// biome-ignore lint/suspicious/noControlCharactersInRegex: a terminal's codes are what it is to match.
const TERMINAL_CODES = /\u001b(?:\[[0-?]*[ -/]*[@-~]|\][^\u0007\u001b\n]*(?:\u0007|\u001b\\)|[ -/]*[0-~])/g

/** As a terminal would leave it: with no colour codes, and of a line that was drawn over only its last state. */
function plain(log: string): string {
  const lines = log.replace(TERMINAL_CODES, '').split('\n')
  return lines.map((line) => line.split('\r').findLast((part) => part !== '') ?? '').join('\n')
}

function download(name: string, text: string): void {
  const href = URL.createObjectURL(new Blob([text], { type: 'text/plain' }))
  Object.assign(document.createElement('a'), { href, download: name }).click()
  URL.revokeObjectURL(href)
}

/** A step's log. It opens at its end, and stays there as it grows unless the reader has scrolled up. */
export function Log({ run, step, isLive }: { run: string; step: string; isLive: boolean }): VNode {
  const path = `runs/${run}/log?${new URLSearchParams({ step })}`
  const { data, error } = usePoll<{ log: string }>(path, isLive ? 1000 : undefined)
  const [search, setSearch] = useState('')
  const text = useMemo(() => plain(data?.log ?? ''), [data?.log])
  const found = useMemo(() => {
    const lines = search === '' ? [] : text.split('\n')
    return lines.flatMap((line, at) =>
      line.toLowerCase().includes(search.toLowerCase()) ? `${at + 1}: ${line}\n` : [],
    )
  }, [text, search])
  const box = useRef<HTMLPreElement>(null)
  const follows = useRef(true)
  useLayoutEffect(() => {
    if (box.current && follows.current) box.current.scrollTop = box.current.scrollHeight
  }, [text, search])
  function onScroll(): void {
    const { scrollTop, scrollHeight, clientHeight } = box.current as HTMLPreElement
    follows.current = scrollHeight - scrollTop - clientHeight < 8
  }

  if (!data) return <Notice error={error}>Loading…</Notice>
  if (text === '') return <p class="muted">It has logged nothing.</p>
  return (
    <>
      <div class="log-tools">
        <input
          type="search"
          aria-label="Search the log"
          placeholder="Search the log"
          onInput={({ currentTarget }) => setSearch(currentTarget.value)}
        />
        <span class="muted">
          {search !== '' && `${found.length} ${found.length === 1 ? 'line matches' : 'lines match'}. `}
          {text.startsWith('…') && 'The start of this log was not kept.'}
        </span>
        <button type="button" onClick={() => download(`run-${run}-${step.replaceAll('/', '-')}.log`, text)}>
          Download
        </button>
      </div>
      <pre class="text" role="log" aria-live="off" ref={box} onScroll={onScroll}>
        {search === '' ? text : found.join('')}
      </pre>
    </>
  )
}
