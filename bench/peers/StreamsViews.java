import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Materialized;

/** Orders joined to customers by a foreign key, and summed. Only input and results are JSON: what lies between is cheaper. */
public class StreamsViews {
  public record Order(String id, String customer, String status, long cents) {}
  public record Customer(String id, String country) {}
  public record Sales(String country, String status, long n, long cents) {}

  static final ObjectMapper JSON = new ObjectMapper();
  static final Serde<String> TEXT = Serdes.String();

  static KStream<String, byte[]> sales(StreamsBuilder builder) {
    // Materialized, so that the record cache merges the changes to one order within a commit.
    var orders = builder.table(Run.topicOf("orders"), Consumed.with(TEXT, json(Order.class)), Materialized.as("orders"));
    var customers = builder.table(Run.topicOf("customers"), Consumed.with(TEXT, json(Customer.class)), Materialized.as("customers"));
    return orders
        .join(customers, Order::customer, (order, customer) -> customer.country + "," + order.status + "," + order.cents, Materialized.with(TEXT, TEXT))
        .groupBy((id, row) -> {
          int cut = row.lastIndexOf(',');
          return KeyValue.pair(row.substring(0, cut), Long.valueOf(row.substring(cut + 1)));
        }, Grouped.with(TEXT, Serdes.Long()))
        .aggregate(
            () -> new long[2],
            (key, cents, sums) -> new long[] {sums[0] + 1, sums[1] + cents},
            (key, cents, sums) -> new long[] {sums[0] - 1, sums[1] - cents},
            Materialized.with(TEXT, StreamsJob.SUMS))
        .toStream()
        .mapValues((key, sums) -> sums[0] == 0 ? null : bytes(new Sales(key.split(",")[0], key.split(",")[1], sums[0], sums[1])));
  }

  static byte[] bytes(Object row) {
    try {
      return JSON.writeValueAsBytes(row);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  static <T> Serde<T> json(Class<T> type) {
    var reader = JSON.readerFor(type);
    return Serdes.serdeFrom((topic, row) -> row == null ? null : bytes(row), (topic, value) -> {
      try {
        return value == null ? null : reader.readValue(value);
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    });
  }
}
