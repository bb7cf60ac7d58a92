import java.io.*;
import java.time.Duration;
import java.util.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.*;

/** Java's producer and consumer for kafka-clients.ts. A record is a line of fields: bytes in Base64, and "-" for null. */
public class KafkaClient {
  public static void main(String[] args) throws Exception {
    if (args[0].equals("consume")) {
      consume(args[1], args[2]);
      return;
    }
    var lines = new BufferedReader(new InputStreamReader(System.in)).lines().toList();
    for (var codec : Arrays.copyOfRange(args, 3, args.length)) produce(args[1], args[2], codec, lines);
  }

  static void produce(String brokers, String topic, String codec, List<String> lines) throws Exception {
    Map<String, Object> settings =
        Map.of("bootstrap.servers", brokers, "compression.type", codec, "batch.size", 900_000, "linger.ms", 200);
    try (var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer())) {
      var sent = new ArrayList<java.util.concurrent.Future<RecordMetadata>>();
      for (var line : lines) {
        var fields = line.split(",", -1);
        var partition = fields[0].equals("-") ? null : Integer.valueOf(fields[0]);
        var timestamp = fields[1].equals("-") ? null : Long.valueOf(fields[1]);
        var record = new ProducerRecord<>(topic, partition, timestamp, bytes(fields[2]), bytes(fields[3]));
        for (int at = 4; at < fields.length; at += 2) {
          record.headers().add(new String(bytes(fields[at]), "UTF-8"), bytes(fields[at + 1]));
        }
        sent.add(producer.send(record));
      }
      producer.flush();
      for (var result : sent) result.get();
    }
  }

  static KafkaConsumer<byte[], byte[]> consumer(String brokers, String isolation) {
    Map<String, Object> settings =
        Map.of("bootstrap.servers", brokers, "isolation.level", isolation, "fetch.max.wait.ms", 20);
    return new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer());
  }

  static void consume(String brokers, String topic) throws Exception {
    Map<TopicPartition, Long> ends;
    try (var probe = consumer(brokers, "read_uncommitted")) {
      ends = probe.endOffsets(
          probe.partitionsFor(topic).stream().map(each -> new TopicPartition(topic, each.partition())).toList());
    }
    if (ends.isEmpty()) throw new IllegalArgumentException("There is no topic " + topic);
    try (var consumer = consumer(brokers, "read_committed"); var out = new PrintWriter(System.out)) {
      consumer.assign(ends.keySet());
      consumer.seekToBeginning(ends.keySet());
      while (ends.keySet().stream().anyMatch(each -> consumer.position(each) < ends.get(each))) {
        for (var record : consumer.poll(Duration.ofMillis(50))) {
          out.print(record.partition() + "," + record.offset() + "," + record.timestamp());
          out.print(field(record.key()) + field(record.value()));
          for (var header : record.headers()) out.print(field(header.key().getBytes("UTF-8")) + field(header.value()));
          out.print('\n');
        }
      }
    }
  }

  static byte[] bytes(String field) {
    return field.equals("-") ? null : Base64.getDecoder().decode(field);
  }

  static String field(byte[] bytes) {
    return "," + (bytes == null ? "-" : Base64.getEncoder().encodeToString(bytes));
  }
}
