// Runs SQL in a process of its own, so that DuckDB's time and memory are measured as the others' are.
import { DuckDBInstance } from '@duckdb/node-api'

const instance = await DuckDBInstance.create(':memory:', { threads: '2', preserve_insertion_order: 'false' })
await (await instance.connect()).run(process.argv[2])
