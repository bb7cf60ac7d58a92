import { AggregatorRegistry, type Registry } from 'prom-client'
import type { Family, Labels } from './metric.js'

export function registryOf(families: readonly Family[], shared: Labels): Registry {
  // The one way into prom-client for values, histograms among them, that were counted elsewhere.
  return AggregatorRegistry.aggregate([
    families.map(({ name, type, help, readings }) => ({
      name,
      type,
      help,
      aggregator: 'first',
      values: readings
        .filter(([, value]) => value !== null)
        .map(([labels, value, suffix = '']) => ({
          metricName: name + suffix,
          labels: { ...shared, ...labels },
          value: Number(value),
        })),
    })),
  ])
}
