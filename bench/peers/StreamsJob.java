import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Map;
import java.util.Properties;
import java.util.function.BiFunction;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.TopologyConfig;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.EmitStrategy;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.StreamJoined;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.state.BuiltInDslStoreSuppliers;
import org.apache.kafka.streams.state.RocksDBConfigSetter;
import org.rocksdb.CompressionType;
import org.rocksdb.Options;

/** Kafka Streams, exactly once on two threads. The market's jobs need no repartitioning. Event time is the messages' own. */
public class StreamsJob {
  /** With less, the join loses matches. */
  static final Duration GRACE = Duration.ofSeconds(5);
  static final ThreadLocal<Market.Codec> CODEC = ThreadLocal.withInitial(Market.Codec::new);
  static final Serde<String> TEXT = Serdes.String();
  static final Serde<Market.Trade> TRADE = avro(Market.Codec::trade);
  static final Serde<Market.Quote> QUOTE = avro(Market.Codec::quote);

  /** What lies in a store has a fixed width, which is the cheapest serde that there is. */
  static final Serde<long[]> SUMS = Serdes.serdeFrom(
      (topic, sums) -> sums == null ? null : ByteBuffer.allocate(16).putLong(sums[0]).putLong(sums[1]).array(),
      (topic, value) -> value == null ? null : new long[] {ByteBuffer.wrap(value).getLong(0), ByteBuffer.wrap(value).getLong(8)});

  static final Serde<Market.Candle> OPEN_CANDLE = Serdes.serdeFrom(
      (topic, c) -> ByteBuffer.allocate(56).putLong(c.firstTs).putLong(c.lastTs).putLong(c.volume).putDouble(c.open).putDouble(c.close).putDouble(c.high).putDouble(c.low).array(),
      (topic, value) -> {
        ByteBuffer in = ByteBuffer.wrap(value);
        Market.Candle c = new Market.Candle();
        c.firstTs = in.getLong();
        c.lastTs = in.getLong();
        c.volume = in.getLong();
        c.open = in.getDouble();
        c.close = in.getDouble();
        c.high = in.getDouble();
        c.low = in.getDouble();
        return c;
      });

  public static void main(String[] args) {
    Properties settings = settings();
    var builder = new StreamsBuilder(new TopologyConfig(new StreamsConfig(settings)));
    KStream<String, byte[]> results = switch (args[0]) {
      case "candles" -> candles(builder);
      case "join" -> join(builder);
      case "totals" -> totals(builder);
      case "views" -> StreamsViews.sales(builder);
      default -> throw new IllegalArgumentException("There is no job " + args[0]);
    };
    results.to(Run.SINK, Produced.with(TEXT, Serdes.ByteArray()));
    var streams = new KafkaStreams(builder.build(settings), settings);
    streams.setUncaughtExceptionHandler(error -> {
      error.printStackTrace();
      Runtime.getRuntime().halt(1);
      return null;
    });
    streams.start();
  }

  static KStream<String, byte[]> candles(StreamsBuilder builder) {
    return trades(builder).groupByKey()
        .windowedBy(TimeWindows.ofSizeAndGrace(Duration.ofMinutes(1), GRACE))
        .emitStrategy(EmitStrategy.onWindowClose())
        .aggregate(Market.Candle::new, (symbol, trade, candle) -> candle.add(trade), Materialized.with(TEXT, OPEN_CANDLE))
        .toStream()
        .map((at, candle) -> KeyValue.pair(at.key(), CODEC.get().write(candle.in(at.key(), at.window().start(), at.window().end()))));
  }

  static KStream<String, byte[]> join(StreamsBuilder builder) {
    return trades(builder).join(
        builder.stream(Run.topicOf("quotes"), Consumed.with(TEXT, QUOTE)),
        (trade, quote) -> CODEC.get().write(Market.quoted(trade, quote)),
        JoinWindows.ofTimeDifferenceAndGrace(Duration.ofSeconds(1), GRACE).after(Duration.ZERO),
        StreamJoined.with(TEXT, TRADE, QUOTE));
  }

  static KStream<String, byte[]> totals(StreamsBuilder builder) {
    return trades(builder).groupByKey()
        .aggregate(() -> new long[2], (symbol, trade, sums) -> new long[] {sums[0] + 1, sums[1] + trade.size}, Materialized.with(TEXT, SUMS))
        .toStream()
        .mapValues((symbol, sums) -> CODEC.get().write(Market.total(symbol, sums)));
  }

  static KStream<String, Market.Trade> trades(StreamsBuilder builder) {
    return builder.stream(Run.topicOf("trades"), Consumed.with(TEXT, TRADE));
  }

  static <T extends Market.Row> Serde<T> avro(BiFunction<Market.Codec, byte[], T> read) {
    return Serdes.serdeFrom((topic, row) -> CODEC.get().write(row), (topic, value) -> read.apply(CODEC.get(), value));
  }

  static Properties settings() {
    var settings = new Properties();
    settings.put("bootstrap.servers", Run.BROKERS);
    settings.put("application.id", Run.APP);
    settings.put("state.dir", Run.FOLDER + "/state");
    settings.put("processing.guarantee", "exactly_once_v2");
    settings.put("num.stream.threads", 2);
    settings.put("commit.interval.ms", 1000);
    settings.put("enable.metrics.push", false);
    settings.put("dsl.store.suppliers.class", BuiltInDslStoreSuppliers.InMemoryDslStoreSuppliers.class);
    settings.put("rocksdb.config.setter", Rocks.class);
    settings.put("statestore.cache.max.bytes", 256L << 20);
    settings.put("buffered.records.per.partition", 50_000);
    settings.put("consumer.max.poll.records", 10_000);
    settings.put("consumer.receive.buffer.bytes", 1 << 20);
    settings.put("producer.batch.size", 256 << 10);
    settings.put("producer.transaction.timeout.ms", 120_000);
    // The input's times are old, and the broker would delete the changelogs as expired.
    settings.put("windowstore.changelog.additional.retention.ms", Duration.ofDays(36_500).toMillis());
    // By default it looks for closed windows once a second, and the last ones would never come out.
    settings.put("__emit.interval.ms.kstreams.windowed.aggregation__", 0L);
    settings.putAll(Run.settings());
    return settings;
  }

  /** Larger write buffers and no compression, since it is the processor that runs out. */
  public static class Rocks implements RocksDBConfigSetter {
    @Override public void setConfig(String store, Options options, Map<String, Object> settings) {
      options.setWriteBufferSize(64L << 20);
      options.setCompressionType(CompressionType.NO_COMPRESSION);
      options.setMemtableWholeKeyFiltering(true).setMemtablePrefixBloomSizeRatio(0.05);
    }

    @Override public void close(String store, Options options) {}
  }
}
