import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Map;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.serialization.AbstractDeserializationSchema;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.co.ProcessJoinFunction;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.producer.ProducerRecord;

/**
 * Arguments: BROKERS APP SINK TRADES [QUOTES]. State on the heap, POJOs, object reuse, and parallelism 1, which is the
 * faster on two cores.
 */
public class FlinkJob {
  static final String ONE_MEGABYTE = "1048576";

  public static void main(String[] args) throws Exception {
    Configuration settings = Configuration.fromMap(Map.of(
        "execution.checkpointing.dir", "file://" + System.getProperty("java.io.tmpdir") + "/state",
        "restart-strategy.type", "none"));
    StreamExecutionEnvironment env = StreamExecutionEnvironment.getExecutionEnvironment(settings);
    env.setParallelism(1);
    env.enableCheckpointing(1000);
    env.getConfig().enableObjectReuse();
    if (args.length == 4) candles(env, args);
    else join(env, args);
    env.execute();
  }

  static void candles(StreamExecutionEnvironment env, String[] args) {
    var times = WatermarkStrategy.<Market.Trade>forBoundedOutOfOrderness(Duration.ofSeconds(5)).withTimestampAssigner((trade, at) -> trade.ts);
    var candles = env.fromSource(source(args, args[3], new Trades(), ONE_MEGABYTE), times, "trades")
        .keyBy(trade -> trade.symbol)
        .window(TumblingEventTimeWindows.of(Duration.ofMinutes(1)))
        .aggregate(new Ohlcv(), new WithWindow());
    sink(args, candles);
  }

  /** Its cost grows with the rows that wait for a watermark, so watermarks are prompt and fetches small. */
  static void join(StreamExecutionEnvironment env, String[] args) {
    env.getConfig().setAutoWatermarkInterval(20);
    var tradeTimes = WatermarkStrategy.<Market.Trade>forMonotonousTimestamps().withTimestampAssigner((trade, at) -> trade.ts);
    var quoteTimes = WatermarkStrategy.<Market.Quote>forMonotonousTimestamps().withTimestampAssigner((quote, at) -> quote.ts);
    var trades = env.fromSource(source(args, args[3], new Trades(), "65536"), tradeTimes, "trades").keyBy(trade -> trade.symbol);
    var quotes = env.fromSource(source(args, args[4], new Quotes(), "65536"), quoteTimes, "quotes").keyBy(quote -> quote.symbol);
    sink(args, trades.intervalJoin(quotes).between(Duration.ofSeconds(-1), Duration.ZERO).process(new Quoted()));
  }

  static <T> KafkaSource<T> source(String[] args, String topic, DeserializationSchema<T> values, String fetchBytes) {
    return KafkaSource.<T>builder()
        .setBootstrapServers(args[0])
        .setGroupId(args[1])
        .setClientIdPrefix(topic)
        .setTopics(topic)
        .setStartingOffsets(OffsetsInitializer.earliest())
        .setBounded(OffsetsInitializer.latest())
        .setProperty("isolation.level", "read_committed")
        .setProperty("max.poll.records", "10000")
        .setProperty("max.partition.fetch.bytes", fetchBytes)
        .setValueOnlyDeserializer(values)
        .build();
  }

  static <T> void sink(String[] args, DataStream<T> rows) {
    rows.sinkTo(KafkaSink.<T>builder()
        .setBootstrapServers(args[0])
        .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
        .setTransactionalIdPrefix(args[1])
        .setProperty("transaction.timeout.ms", "120000")
        .setProperty("batch.size", "262144")
        .setProperty("linger.ms", "50")
        .setRecordSerializer(new Results<>(args[2]))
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

  public static class Results<T> implements KafkaRecordSerializationSchema<T> {
    private final String topic;
    private transient Market.Codec codec;

    Results(String topic) { this.topic = topic; }

    @Override public ProducerRecord<byte[], byte[]> serialize(T row, KafkaSinkContext context, Long time) {
      if (codec == null) codec = new Market.Codec();
      String symbol = row instanceof Market.Candle candle ? candle.symbol : ((Market.QuotedTrade) row).symbol;
      return new ProducerRecord<>(topic, symbol.getBytes(StandardCharsets.UTF_8), codec.write(row));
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
}
