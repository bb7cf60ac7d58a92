import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Properties;
import java.util.function.BiFunction;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.EmitStrategy;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.StreamJoined;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.state.BuiltInDslStoreSuppliers;

/** Arguments: BROKERS APP SINK TRADES [QUOTES]. Exactly once, two threads, stores in memory, and no repartitioning. */
public class StreamsJob {
  static final Duration GRACE = Duration.ofSeconds(5);
  static final ThreadLocal<Market.Codec> CODEC = ThreadLocal.withInitial(Market.Codec::new);

  public static void main(String[] args) {
    Serde<String> keys = Serdes.String();
    Serde<Market.Trade> tradeSerde = serde(Market.Codec::trade);
    StreamsBuilder builder = new StreamsBuilder();
    var trades = builder.stream(args[3], Consumed.with(keys, tradeSerde).withTimestampExtractor((record, last) -> ((Market.Trade) record.value()).ts));
    if (args.length == 4) {
      trades.groupByKey()
          .windowedBy(TimeWindows.ofSizeAndGrace(Duration.ofMinutes(1), GRACE))
          .emitStrategy(EmitStrategy.onWindowClose())
          .aggregate(Market.Candle::new, (symbol, trade, candle) -> candle.add(trade), Materialized.with(keys, stateSerde()))
          .toStream()
          .map((at, candle) -> KeyValue.pair(at.key(), candle.in(at.key(), at.window().start(), at.window().end())))
          .to(args[2], Produced.with(keys, serde(null)));
    } else {
      Serde<Market.Quote> quoteSerde = serde(Market.Codec::quote);
      var quotes = builder.stream(args[4], Consumed.with(keys, quoteSerde).withTimestampExtractor((record, last) -> ((Market.Quote) record.value()).ts));
      JoinWindows window = JoinWindows.ofTimeDifferenceAndGrace(Duration.ofSeconds(1), GRACE).after(Duration.ZERO);
      trades.join(quotes, Market::quoted, window, StreamJoined.with(keys, tradeSerde, quoteSerde)).to(args[2], Produced.with(keys, serde(null)));
    }

    Properties settings = new Properties();
    settings.put("bootstrap.servers", args[0]);
    settings.put("application.id", args[1]);
    settings.put("state.dir", System.getProperty("java.io.tmpdir"));
    settings.put("processing.guarantee", "exactly_once_v2");
    settings.put("num.stream.threads", "2");
    settings.put("commit.interval.ms", "1000");
    settings.put("dsl.store.suppliers.class", BuiltInDslStoreSuppliers.InMemoryDslStoreSuppliers.class.getName());
    settings.put("max.poll.records", "10000");
    settings.put("buffered.records.per.partition", "10000");
    settings.put("producer.batch.size", "262144");
    settings.put("producer.transaction.timeout.ms", "120000");
    // By default it looks for closed windows once a second, and the last ones would never come out.
    settings.put("__emit.interval.ms.kstreams.windowed.aggregation__", "0");
    new KafkaStreams(builder.build(), settings).start();
  }

  static <T> Serde<T> serde(BiFunction<Market.Codec, byte[], T> read) {
    return Serdes.serdeFrom((topic, row) -> CODEC.get().write(row), (topic, value) -> read.apply(CODEC.get(), value));
  }

  static Serde<Market.Candle> stateSerde() {
    return Serdes.serdeFrom(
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
  }
}
