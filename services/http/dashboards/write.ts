import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { DASHBOARDS, DASHBOARDS_FOLDER, METRICS_PAGE, withMetricTables } from './generated.js'

for (const [file, json] of Object.entries(DASHBOARDS))
  writeFileSync(join(DASHBOARDS_FOLDER, file), JSON.stringify(json))
writeFileSync(METRICS_PAGE, withMetricTables(readFileSync(METRICS_PAGE, 'utf8')))
