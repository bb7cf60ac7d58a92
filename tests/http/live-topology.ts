import { agg, json, topology, tumbling } from 'tidemark'
import { Trade } from '../../schemas/index.js'

/** A trade of the symbol HANG blocks its thread for ever. */
export default topology('volumes', (t) => {
  t.source('trades', Trade, { time: 'ts', grace: '1s', idle: '1h', format: json() })
    .filter(({ symbol }) => symbol !== 'HANG' || Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0) === 'ok')
    .groupBy('symbol')
    .window(tumbling('1s'))
    .aggregate('volume', { volume: agg.sum('size') })
    .to('volumes')
})
