/**
 * A metric is a description and a function of a report. Nothing is counted here: each scrape reads the latest
 * reports afresh, so metrics cost nothing for each record, and a series lasts only as long as what it describes.
 */

export type Labels = Readonly<Record<string, string | number>>

/** One series. A null value has none. A histogram's parts have a suffix: `_bucket`, `_sum` or `_count`. */
export type MetricReading = readonly [labels: Labels, value: number | boolean | null, suffix?: string]

export interface MetricDescription {
  readonly name: `tidemark_${string}`
  readonly type: 'counter' | 'gauge' | 'histogram'
  readonly help: string
  readonly labels: readonly string[]
}

export interface Metric<Source> extends MetricDescription {
  read(source: Source): readonly MetricReading[]
}

export interface Family extends MetricDescription {
  readonly readings: readonly MetricReading[]
}

/**
 * Makes the metrics of one kind of thing, such as a partition: `things` lists them with their labels.
 * A name that ends in `_total` is a counter, and any other a gauge.
 */
export function metricsOf<Source, Thing>(
  labels: readonly string[],
  things: (source: Source) => readonly (readonly [Labels, Thing])[],
): (name: MetricDescription['name'], help: string, value: (thing: Thing) => MetricReading[1]) => Metric<Source> {
  return (name, help, value) => ({
    name,
    type: name.endsWith('_total') ? 'counter' : 'gauge',
    help,
    labels,
    read: (source) => things(source).map(([labelled, thing]) => [labelled, value(thing)]),
  })
}

export function readMetrics<Source>(metrics: readonly Metric<Source>[], source: Source): Family[] {
  return metrics.map(({ read, ...description }) => ({ ...description, readings: read(source) }))
}

/** Epoch milliseconds as Prometheus's seconds. The infinite watermarks at a bounded run's two ends have no series. */
export function toSeconds(millis: number | null): number | null {
  return millis !== null && Number.isFinite(millis) ? millis / 1000 : null
}
