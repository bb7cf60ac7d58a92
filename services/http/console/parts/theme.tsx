import type { VNode } from 'preact'

const THEME = 'tidemark-theme'

/** The system's theme, unless the user chose the other. */
export function applyTheme(): void {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME) ?? ''
}

function switchTheme(): void {
  const opposite = matchMedia('(prefers-color-scheme: dark)').matches ? 'light' : 'dark'
  if (localStorage.getItem(THEME) === opposite) localStorage.removeItem(THEME)
  else localStorage.setItem(THEME, opposite)
  applyTheme()
}

export function ThemeSwitch(): VNode {
  return (
    <button type="button" class="icon" title="Light or dark" aria-label="Light or dark" onClick={switchTheme}>
      <svg viewBox="0 0 16 16" aria-hidden="true">
        <circle cx="8" cy="8" r="6.25" fill="none" stroke="currentColor" stroke-width="1.5" />
        <path d="M8 2a6 6 0 0 1 0 12z" fill="currentColor" />
      </svg>
    </button>
  )
}
