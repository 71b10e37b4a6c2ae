import java.io.FileOutputStream;
import java.io.PrintStream;
import java.lang.reflect.Modifier;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Runs test classes with each framework that the project has, and writes events for `run_jvm.py`.
 * Its job is a file of keys and values between tabs. A test's key is `class#method`.
 */
public final class Tests {
  /** What runs the tests of one class that are written for it. */
  public interface Framework {
    void run(Class<?> type) throws Exception;
  }

  private static final int MAX_LINES = 4;
  private static final Map<String, List<String>> JOB = new HashMap<>();
  private static final Map<String, Integer> COUNTS = new HashMap<>();
  private static PrintStream channel;
  private static Set<String> known;
  private static Set<String> done;
  private static String launched;

  private Tests() {}

  public static void main(String[] paths) throws Exception {
    for (String line : Files.readAllLines(Paths.get(paths[0]))) {
      String[] parts = line.split("\t", 2);
      JOB.computeIfAbsent(parts[0], key -> new ArrayList<>()).add(parts[1]);
    }
    known = new HashSet<>(job("known"));
    done = new HashSet<>(job("done"));
    channel = new PrintStream(new FileOutputStream(paths[1]), true, "UTF-8");
    for (String name : job("class")) {
      launched = name;
      send("class", name);
      try {
        Class<?> type = Class.forName(name, false, Tests.class.getClassLoader());
        for (String own : Modifier.isAbstract(type.getModifiers()) ? job("") : job("framework")) {
          ((Framework) Class.forName(own).getConstructor().newInstance()).run(type);
        }
      } catch (Exception | LinkageError error) {
        send("broken", name, message(error));
      }
    }
    send("end");
    // Threads that a test has left would keep it alive.
    Runtime.getRuntime().halt(0);
  }

  static List<String> job(String key) {
    return JOB.getOrDefault(key, Collections.emptyList());
  }

  /** A suite's members run by themselves. */
  static boolean wants(String type, String method) {
    String outermost = type.split("\\$")[0];
    String key = type + "#" + method;
    return (outermost.equals(launched) || !known.contains(outermost))
        && !done.contains(key)
        && (job("only").isEmpty() || job("only").contains(key));
  }

  /** Cases are numbered, since their own names may spell an answer or an address. */
  static synchronized String name(String type, String method, boolean isCase) {
    String key = type + "#" + method;
    int count = COUNTS.merge(key, 1, Integer::sum);
    return isCase || count > 1 ? key + "[" + count + "]" : key;
  }

  static void start(String test) {
    send("start", test);
  }

  static void result(String test, String outcome, Throwable error) {
    StringBuilder lines = new StringBuilder();
    String outermost = test.split("[#$]")[0];
    int count = 0;
    for (StackTraceElement frame :
        error == null ? new StackTraceElement[0] : error.getStackTrace()) {
      if (frame.getClassName().split("\\$")[0].equals(outermost) && count++ < MAX_LINES) {
        lines.append(frame.getLineNumber()).append(' ');
      }
    }
    send("result", test, outcome, message(error), lines.toString());
  }

  /** Something failed before a class's tests, or after them. */
  static void outside(Throwable error) {
    send("outside", launched, message(error));
  }

  private static String message(Throwable error) {
    if (error == null) {
      return "";
    }
    return error.getCause() == null ? error.toString() : error + "\nCaused by: " + error.getCause();
  }

  private static synchronized void send(String... fields) {
    List<String> escaped = new ArrayList<>();
    for (String field : fields) {
      escaped.add(field.replace('\t', ' ').replace("\r", "").replace('\n', '\u001f'));
    }
    channel.println(String.join("\t", escaped));
  }
}
