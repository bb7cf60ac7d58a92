import java.util.HashMap;
import java.util.Map;
import java.util.Objects;

/** What the benchmark tells a peer about one run, in system properties. */
public class Run {
  static final String BROKERS = required("brokers"), APP = required("app"), SINK = required("sink");
  static final String FOLDER = System.getProperty("java.io.tmpdir");

  static String topicOf(String source) {
    return required("source." + source);
  }

  /** The workload's settings for the engine, by the engine's own names. */
  static Map<String, String> settings() {
    String prefix = "run.setting.";
    var settings = new HashMap<String, String>();
    for (String name : System.getProperties().stringPropertyNames())
      if (name.startsWith(prefix)) settings.put(name.substring(prefix.length()), System.getProperty(name));
    return settings;
  }

  private static String required(String name) {
    return Objects.requireNonNull(System.getProperty("run." + name), "The run has no " + name);
  }
}
