import { agg, topology, tumbling } from 'tidemark'
import { Candle, Trade } from '../schemas/index.js'

export default topology('candles', (t) => {
  t.source('trades', Trade, { time: 'ts', grace: '5s' })
    .groupBy('symbol')
    .window(tumbling('1m'))
    .aggregate('ohlcv', {
      open: agg.first('price'),
      high: agg.max('price'),
      low: agg.min('price'),
      close: agg.last('price'),
      volume: agg.sum('size'),
    })
    .to('candles', Candle)
})
