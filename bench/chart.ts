/** One chart of all workloads. */

export interface ChartRow {
  readonly workload: string
  /** Tidemark's rate over each peer's, by the peer's title. */
  readonly ratios: Readonly<Record<string, number>>
}

const COLOURS = ['#0b7285', '#66c2d0', '#f08c00']
const WIDTH = 700
const LEFT = 170
const LONGEST_BAR = 470
const TOP = 60
const BAR = 13
const GAP = 8

/** All bars share one scale, and a line marks where the engines are level. */
export function chartOf(rows: readonly ChartRow[], peers: readonly string[]): string {
  const greatest = Math.max(1, ...rows.flatMap(({ ratios }) => Object.values(ratios)))
  const xOf = (ratio: number): number => LEFT + Math.round((ratio / greatest) * LONGEST_BAR)
  const parts = peers.flatMap((peer, index) => [
    `<rect x="${LEFT + 160 * index}" y="35" width="11" height="11" rx="2" fill="${COLOURS[index]}"/>`,
    `<text x="${LEFT + 160 * index + 16}" y="45">${peer}</text>`,
  ])
  let y = TOP
  for (const { workload, ratios } of rows) {
    const bars = Object.entries(ratios)
    parts.push(`<text x="${LEFT - 8}" y="${y + (bars.length * BAR) / 2 + 4}" text-anchor="end">${workload}</text>`)
    for (const [peer, ratio] of bars) {
      parts.push(
        `<rect x="${LEFT}" y="${y}" width="${xOf(ratio) - LEFT}" height="${BAR - 1}" fill="${COLOURS[peers.indexOf(peer)]}"/>`,
        `<text x="${xOf(ratio) + 5}" y="${y + 10}" font-size="11">${ratio.toFixed(1)}</text>`,
      )
      y += BAR
    }
    y += GAP
  }
  const title = "Tidemark's rate over each peer's, live and exactly once"
  const frame = `width="${WIDTH}" height="${y + 24}"`
  return `<svg xmlns="http://www.w3.org/2000/svg" ${frame} font-family="sans-serif" font-size="13" fill="#212529">
<title>${title}</title>
<rect ${frame} rx="6" fill="#fff"/>
<text x="${LEFT}" y="22" font-weight="600">${title}</text>
${parts.join('\n')}
<path d="M${xOf(1)} ${TOP - 4}V${y}" stroke="#212529" stroke-dasharray="3 3"/>
<text x="${xOf(1)}" y="${y + 14}" text-anchor="middle" font-size="11">the same rate</text>
</svg>\n`
}
