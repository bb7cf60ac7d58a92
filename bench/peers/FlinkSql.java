import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;

/**
 * Runs a script of Flink SQL, embedded, until its last statement ends. Statements end with a semicolon and a line break, and
 * SET 'name' = 'value' is one of them. In a WITH clause, ${NAME} stands for the options that read the source NAME from its
 * topic as JSON, and ${sink} for those that write JSON to the results' topic, exactly once:
 *
 * <pre>
 * CREATE TABLE events (...) WITH ('connector' = 'kafka', 'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset', ${events});
 * CREATE TABLE results (..., PRIMARY KEY (id) NOT ENFORCED) WITH ('connector' = 'upsert-kafka', 'key.format' = 'json', ${sink});
 * INSERT INTO results SELECT ...;
 * </pre>
 */
public class FlinkSql {
  static final Pattern PLACEHOLDER = Pattern.compile("\\$\\{(\\w+)}");
  static final Pattern SET = Pattern.compile("(?:\\s*--.*\\n)*\\s*SET '(.+)' = '(.*)'\\s*");

  static final String KAFKA = "'properties.bootstrap.servers' = '%s', 'properties.enable.metrics.push' = 'false', 'value.format' = 'json', ".formatted(Run.BROKERS);
  static final String SOURCE = KAFKA + """
      'topic' = '%s', 'properties.group.id' = '%s', 'properties.isolation.level' = 'read_committed', 'properties.max.poll.records' = '10000',
      'properties.receive.buffer.bytes' = '1048576', 'properties.register.consumer.metrics' = 'false'""";
  static final String SINK = KAFKA + """
      'topic' = '%s', 'sink.delivery-guarantee' = 'exactly-once', 'sink.transactional-id-prefix' = '%s',
      'properties.transaction.timeout.ms' = '120000', 'properties.batch.size' = '262144', 'properties.linger.ms' = '100'""";

  public static void main(String[] args) throws Exception {
    var tables = StreamTableEnvironment.create(Flink.environment());
    var config = tables.getConfig()
        .set("table.local-time-zone", "UTC")
        .set("table.exec.mini-batch.enabled", "true")
        .set("table.exec.mini-batch.size", "50000")
        .set("table.exec.mini-batch.allow-latency", "200 ms");
    Run.settings().forEach(config::set);
    String script = PLACEHOLDER.matcher(Files.readString(Path.of(args[0]))).replaceAll(name -> optionsOf(name.group(1)));
    TableResult last = null;
    for (String statement : script.strip().split(";\\s*(\\n|$)")) {
      Matcher set = SET.matcher(statement);
      if (set.matches()) config.set(set.group(1), set.group(2));
      else last = tables.executeSql(statement);
    }
    last.await();
    Flink.exit();
  }

  static String optionsOf(String name) {
    return name.equals("sink") ? SINK.formatted(Run.SINK, Run.APP) : SOURCE.formatted(Run.topicOf(name), Run.APP);
  }
}
