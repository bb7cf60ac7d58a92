import java.io.*;
import java.time.Duration;
import java.util.*;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.quota.*;
import org.apache.kafka.common.serialization.*;

/**
 * Java's clients for kafka-clients.ts, in one JVM that serves requests until its input ends. A request is a line of words, and so is
 * its answer; both begin with the request's number. A record is a word of fields: bytes in Base64, and "-" for null.
 */
public class KafkaClient {
  public static void main(String[] args) throws Exception {
    new BufferedReader(new InputStreamReader(System.in)).lines().forEach(line -> new Thread(() -> serve(line.split(" "))).start());
    System.exit(0);
  }

  static void serve(String[] words) {
    var out = new StringBuilder(words[0] + " done");
    try {
      switch (words[1]) {
        case "consume" -> consume(words[2], words[3], words[4], out);
        case "quota" -> quota(words[2], words[3], words[4].equals("-") ? null : Double.valueOf(words[4]));
        default -> {
          var records = Arrays.asList(words).subList(5, words.length);
          for (var codec : words[4].split(",")) produce(words[2], words[3], codec, records);
        }
      }
      System.out.println(out);
    } catch (Throwable error) {
      System.out.println(words[0] + " failed " + error.toString().replace('\n', ' '));
    }
  }

  static void quota(String brokers, String clientId, Double bytesEachSecond) throws Exception {
    var client = new ClientQuotaEntity(Map.of(ClientQuotaEntity.CLIENT_ID, clientId));
    var change = new ClientQuotaAlteration.Op("producer_byte_rate", bytesEachSecond);
    try (var admin = Admin.create(Map.<String, Object>of("bootstrap.servers", brokers))) {
      admin.alterClientQuotas(List.of(new ClientQuotaAlteration(client, List.of(change)))).all().get();
    }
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

  /** The isolation level is that by which it finds the end. */
  static void consume(String brokers, String topic, String isolation, StringBuilder out) throws Exception {
    Map<TopicPartition, Long> ends;
    try (var probe = consumer(brokers, isolation)) {
      ends = probe.endOffsets(
          probe.partitionsFor(topic).stream().map(each -> new TopicPartition(topic, each.partition())).toList());
    }
    if (ends.isEmpty()) throw new IllegalArgumentException("There is no topic " + topic);
    try (var consumer = consumer(brokers, "read_committed")) {
      consumer.assign(ends.keySet());
      consumer.seekToBeginning(ends.keySet());
      while (ends.keySet().stream().anyMatch(each -> consumer.position(each) < ends.get(each))) {
        for (var record : consumer.poll(Duration.ofMillis(10))) {
          out.append(" " + record.partition() + "," + record.offset() + "," + record.timestamp());
          out.append(field(record.key()) + field(record.value()));
          for (var header : record.headers()) out.append(field(header.key().getBytes("UTF-8")) + field(header.value()));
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
