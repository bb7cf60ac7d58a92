import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import { hasToken, setToken } from '../api.js'
import { Notice } from './basics.js'
import { Brand } from './shell.js'

export function SignIn({ onDone }: { onDone(): void }): VNode {
  const [typed, setTyped] = useState('')
  function submit(event: Event): void {
    event.preventDefault()
    setToken(typed.trim())
    onDone()
  }
  return (
    <form class="card sign-in" onSubmit={submit}>
      <Brand />
      <p class="muted">
        This console needs the token that the server was given in <code>TIDEMARK_HTTP_TOKEN</code>. It is kept only
        until this tab closes.
      </p>
      <label>
        Token
        <input
          type="password"
          required
          pattern="\s*[!-~]+\s*"
          autocomplete="current-password"
          onInput={(event) => setTyped(event.currentTarget.value)}
        />
      </label>
      {hasToken() && <Notice error="The server did not accept that token." />}
      <button type="submit" class="primary">
        Sign in
      </button>
    </form>
  )
}
