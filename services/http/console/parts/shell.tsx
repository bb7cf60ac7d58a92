import type { ComponentChildren, VNode } from 'preact'
import { useLayoutEffect, useState } from 'preact/hooks'
import { hasToken, setToken } from '../api.js'
import { ThemeSwitch } from './theme.js'

export interface About {
  readonly kind: string
  readonly name: string
  readonly version: string
}

export interface Page {
  /** The page is at `#/path`. What follows another slash, such as an id, is given to `render`. */
  readonly path: string
  readonly title: string
  render(rest: string): ComponentChildren
}

interface ShellProps {
  readonly about: About
  /** The first is the home page. */
  readonly pages: readonly Page[]
  /** Above every page. */
  readonly children?: ComponentChildren
}

export function Brand(): VNode {
  return (
    <span class="brand">
      <svg viewBox="0 0 24 24" aria-hidden="true">
        <rect width="24" height="24" rx="6" />
        <path d="M5 8h14M5 15c2.3-3 4.7-3 7 0s4.7 3 7 0" />
      </svg>
      Tidemark
    </span>
  )
}

/** An address that somebody typed may have a bare `%`, which then stands for itself. */
function decoded(path: string): string {
  return new URLSearchParams(`path=${path.replace(/[+&]/g, encodeURIComponent)}`).get('path') ?? ''
}

function signOut(): void {
  setToken(null)
  location.reload()
}

export function Shell({ about, pages, children }: ShellProps): VNode {
  const [hash, setHash] = useState(location.hash)
  useLayoutEffect(() => {
    const follow = (): void => setHash(location.hash)
    document.title = `${about.name} · Tidemark`
    addEventListener('hashchange', follow)
    return () => removeEventListener('hashchange', follow)
  }, [about.name])
  const [, path, ...rest] = hash.split('/')
  const page = pages.find((each) => each.path === path) ?? pages[0]
  return (
    <>
      <header class="bar">
        <div>
          <Brand />
          <h1>{about.name}</h1>
          <nav>
            {pages.map((each) => (
              <a key={each.path} href={`#/${each.path}`} aria-current={each === page && 'page'}>
                {each.title}
              </a>
            ))}
          </nav>
          <span class="muted version">v{about.version}</span>
          {hasToken() && (
            <button type="button" onClick={signOut}>
              Sign out
            </button>
          )}
          <ThemeSwitch />
        </div>
      </header>
      <main>
        {children}
        {page.render(decoded(rest.join('/')))}
      </main>
    </>
  )
}
