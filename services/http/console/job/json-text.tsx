import type { ComponentChildren, VNode } from 'preact'
import { instant } from '../../job/figures.js'

/** JSON holds no types, so a time is known by its field's name, and by being milliseconds from 1973 to 2286. */
const TIME_FIELD = /("\w*(?:[tT]ime\w*|Start|End|At|_at|[dD]ate|expires|until|\bts|_ts|Ts)":\s*\d{12,13})(?![\d.])/

/** JSON as it is, with each time spelt out beside its number. */
export function JsonText({ text }: { text: string }): VNode {
  const parts = text.split(TIME_FIELD).map((part, index): ComponentChildren => {
    if (index % 2 === 0) return part
    const time = instant(Number(part.slice(part.lastIndexOf(':') + 1)))
    return [part, <time key={index} class="muted">{` (${time} UTC)`}</time>]
  })
  return <>{parts}</>
}
