import java.nio.charset.StandardCharsets;
import java.time.Duration;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.serialization.AbstractDeserializationSchema;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.KafkaSourceBuilder;
import org.apache.flink.connector.kafka.source.enumerator.initializer.NoStoppingOffsetsInitializer;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamUtils;
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.co.ProcessJoinFunction;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.producer.ProducerRecord;

/** The market's jobs on the DataStream API, with POJOs. Event time is the messages' own. */
public class FlinkJob {
  public static void main(String[] args) throws Exception {
    var env = Flink.environment();
    switch (args[0]) {
      case "candles" -> candles(env);
      case "join" -> join(env);
      case "totals" -> totals(env);
      default -> throw new IllegalArgumentException("There is no job " + args[0]);
    }
    env.execute(Run.APP);
    Flink.exit();
  }

  static void candles(StreamExecutionEnvironment env) {
    var trades = env.fromSource(source("trades", new Trades()).build(), WatermarkStrategy.forBoundedOutOfOrderness(Duration.ofSeconds(5)), "trades");
    sink(keyed(trades, trade -> trade.symbol).window(TumblingEventTimeWindows.of(Duration.ofMinutes(1))).aggregate(new Ohlcv(), new WithWindow()));
  }

  /** Its cost grows with the rows that wait for a watermark, so watermarks are prompt and fetches small. */
  static void join(StreamExecutionEnvironment env) {
    env.getConfig().setAutoWatermarkInterval(20);
    var trades = env.fromSource(inSmallFetches(source("trades", new Trades())), aligned(), "trades");
    var quotes = env.fromSource(inSmallFetches(source("quotes", new Quotes())), aligned(), "quotes");
    sink(keyed(trades, trade -> trade.symbol)
        .intervalJoin(keyed(quotes, quote -> quote.symbol))
        .between(Duration.ofSeconds(-1), Duration.ZERO)
        .process(new Quoted()));
  }

  /** Without alignment one source runs ever further ahead of the other, and the join slows as its buffers grow. */
  static <T> WatermarkStrategy<T> aligned() {
    return WatermarkStrategy.<T>forMonotonousTimestamps().withWatermarkAlignment("join", Duration.ofSeconds(10), Duration.ofMillis(5));
  }

  static void totals(StreamExecutionEnvironment env) {
    env.getConfig().setAutoWatermarkInterval(0);
    var trades = env.fromSource(source("trades", new Trades()).build(), WatermarkStrategy.noWatermarks(), "trades");
    sink(keyed(trades, trade -> trade.symbol).map(new RunningTotal()));
  }

  /** At parallelism 1 the one task owns every key, so the shuffle can be skipped. */
  static <T> KeyedStream<T, String> keyed(DataStream<T> rows, KeySelector<T, String> key) {
    return rows.getParallelism() == 1 ? DataStreamUtils.reinterpretAsKeyedStream(rows, key) : rows.keyBy(key);
  }

  static <T> KafkaSourceBuilder<T> source(String name, DeserializationSchema<T> values) {
    return KafkaSource.<T>builder()
        .setBootstrapServers(Run.BROKERS)
        .setGroupId(Run.APP)
        .setClientIdPrefix(name)
        .setTopics(Run.topicOf(name))
        .setStartingOffsets(OffsetsInitializer.earliest())
        .setBounded(OffsetsInitializer.latest())
        .setProperty("isolation.level", "read_committed")
        .setProperty("enable.metrics.push", "false")
        .setProperty("max.poll.records", "10000")
        .setProperty("receive.buffer.bytes", "1048576")
        .setValueOnlyDeserializer(values);
  }

  /** Unbounded, since alignment makes the connector fail when it pauses a partition that has ended. */
  static <T> KafkaSource<T> inSmallFetches(KafkaSourceBuilder<T> source) {
    return source.setUnbounded(new NoStoppingOffsetsInitializer()).setProperty("max.poll.records", "2000").setProperty("max.partition.fetch.bytes", "65536").build();
  }

  static <T extends Market.Row> void sink(DataStream<T> rows) {
    rows.sinkTo(KafkaSink.<T>builder()
        .setBootstrapServers(Run.BROKERS)
        .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
        .setTransactionalIdPrefix(Run.APP)
        .setProperty("transaction.timeout.ms", "120000")
        .setProperty("enable.metrics.push", "false")
        .setProperty("batch.size", "262144")
        .setProperty("linger.ms", "100")
        .setRecordSerializer(new Results<>())
        .build());
  }

  public static class Trades extends AbstractDeserializationSchema<Market.Trade> {
    private transient Market.Codec codec;

    @Override public void open(InitializationContext context) { codec = new Market.Codec(); }
    @Override public Market.Trade deserialize(byte[] value) { return codec.trade(value); }
  }

  public static class Quotes extends AbstractDeserializationSchema<Market.Quote> {
    private transient Market.Codec codec;

    @Override public void open(InitializationContext context) { codec = new Market.Codec(); }
    @Override public Market.Quote deserialize(byte[] value) { return codec.quote(value); }
  }

  public static class Results<T extends Market.Row> implements KafkaRecordSerializationSchema<T> {
    private transient Market.Codec codec;

    @Override public ProducerRecord<byte[], byte[]> serialize(T row, KafkaSinkContext context, Long time) {
      if (codec == null) codec = new Market.Codec();
      return new ProducerRecord<>(Run.SINK, row.symbol.getBytes(StandardCharsets.UTF_8), codec.write(row));
    }
  }

  public static class Ohlcv implements AggregateFunction<Market.Trade, Market.Candle, Market.Candle> {
    @Override public Market.Candle createAccumulator() { return new Market.Candle(); }
    @Override public Market.Candle add(Market.Trade trade, Market.Candle candle) { return candle.add(trade); }
    @Override public Market.Candle getResult(Market.Candle candle) { return candle; }
    @Override public Market.Candle merge(Market.Candle a, Market.Candle b) { throw new UnsupportedOperationException("Tumbling windows never merge"); }
  }

  public static class WithWindow implements WindowFunction<Market.Candle, Market.Candle, String, TimeWindow> {
    @Override public void apply(String symbol, TimeWindow window, Iterable<Market.Candle> candles, Collector<Market.Candle> out) {
      out.collect(candles.iterator().next().in(symbol, window.getStart(), window.getEnd()));
    }
  }

  public static class Quoted extends ProcessJoinFunction<Market.Trade, Market.Quote, Market.QuotedTrade> {
    @Override public void processElement(Market.Trade trade, Market.Quote quote, Context context, Collector<Market.QuotedTrade> out) {
      out.collect(Market.quoted(trade, quote));
    }
  }

  /** Gives each update at once. Few symbols change twice between two checkpoints, so holding updates back would save little. */
  public static class RunningTotal extends RichMapFunction<Market.Trade, Market.Total> {
    private transient ValueState<long[]> state;

    @Override public void open(OpenContext context) { state = getRuntimeContext().getState(new ValueStateDescriptor<>("total", long[].class)); }

    @Override public Market.Total map(Market.Trade trade) throws Exception {
      long[] sums = state.value();
      if (sums == null) sums = new long[2];
      sums[0]++;
      sums[1] += trade.size;
      state.update(sums);
      return Market.total(trade.symbol, sums);
    }
  }
}
