import java.util.List;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.CoreOptions;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Flink in one process, exactly once, with the settings that are fastest on two cores. */
public class Flink {
  static StreamExecutionEnvironment environment() {
    var config = new Configuration();
    config.setString("execution.runtime-mode", "STREAMING");
    config.setString("execution.checkpointing.interval", "1 s");
    config.setString("execution.checkpointing.dir", "file://" + Run.FOLDER + "/checkpoints");
    config.setString("pipeline.object-reuse", "true");
    // A type that would fall back to Kryo fails instead.
    config.setString("pipeline.generic-types", "false");
    config.setString("restart-strategy.type", "none");
    for (String host : List.of("rest.address", "rest.bind-address", "jobmanager.rpc.address", "jobmanager.bind-host", "taskmanager.host", "taskmanager.bind-host"))
      config.setString(host, "127.0.0.1");

    if (Boolean.getBoolean("run.rocksdb")) {
      config.setString("parallelism.default", "2");
      config.setString("state.backend.type", "rocksdb");
      config.setString("execution.checkpointing.incremental", "true");
      // A local environment gives RocksDB only 128 MB.
      config.setString("taskmanager.memory.managed.size", "1g");
      config.setString("state.backend.rocksdb.use-bloom-filter", "true");
      config.setString("state.backend.rocksdb.compression.per.level", "NO_COMPRESSION");
    } else {
      // The fetcher, the producer and the collector already fill the second core.
      config.setString("parallelism.default", "1");
      config.setString("state.backend.type", "hashmap");
    }
    Run.settings().forEach(config::setString);
    return StreamExecutionEnvironment.createLocalEnvironment(config.get(CoreOptions.DEFAULT_PARALLELISM), config);
  }

  /** Once the job has ended all its results are committed, and shutting down is no part of the work. */
  static void exit() {
    Runtime.getRuntime().halt(0);
  }
}
