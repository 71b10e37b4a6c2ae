import com.sun.source.tree.CompilationUnitTree;
import com.sun.source.tree.ImportTree;
import com.sun.source.tree.MethodTree;
import com.sun.source.tree.Tree;
import com.sun.source.util.JavacTask;
import com.sun.source.util.SourcePositions;
import com.sun.source.util.TreeScanner;
import com.sun.source.util.Trees;
import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;
import javax.tools.Diagnostic;
import javax.tools.DiagnosticCollector;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.StandardJavaFileManager;
import javax.tools.ToolProvider;

/**
 * Compiles again and again in one process. Each line of input is "tests" or "source", options and
 * files, between tabs. It is answered by a line for each error, with its file, its test and its
 * message, and then an empty one. Tests are compiled without the parts that have errors.
 */
public final class Compile {
  private static final JavaCompiler JAVAC = ToolProvider.getSystemJavaCompiler();
  private static final Pattern TEST = Pattern.compile("@[\\w.]*(Test\\w*|Theory|Property)\\b");
  private static final PrintStream ANSWERS = System.out;
  private static final int MAX_TRIES = 12;

  private Compile() {}

  /** A file of which parts can be blanked out. */
  private static final class Text extends SimpleJavaFileObject {
    private final String path;
    private final StringBuilder text;

    Text(String path, Charset encoding) throws IOException {
      super(new File(path).toURI(), Kind.SOURCE);
      this.path = path;
      text = new StringBuilder(new String(Files.readAllBytes(new File(path).toPath()), encoding));
    }

    @Override
    public CharSequence getCharContent(boolean ignoresErrors) {
      return text.toString();
    }

    void blank(long start, long end) {
      for (int at = (int) start; at < end; at++) {
        text.setCharAt(at, text.charAt(at) == '\n' ? '\n' : ' ');
      }
    }
  }

  /** An import or a test, and where it lies. */
  private static final class Part {
    private String test;
    private long start;
    private long end;
  }

  public static void main(String[] none) throws IOException {
    // An annotation processor may print.
    System.setOut(System.err);
    BufferedReader requests =
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = requests.readLine(); line != null; line = requests.readLine()) {
      List<String> words = Arrays.asList(line.split("\t"));
      try {
        compile(words.get(0).equals("tests"), words.subList(1, words.size()));
      } catch (RuntimeException error) {
        answer("", "", error.toString());
      }
      ANSWERS.println();
    }
  }

  private static void compile(boolean areTests, List<String> words) throws IOException {
    int named = words.indexOf("-encoding");
    Charset encoding = named < 0 ? StandardCharsets.UTF_8 : Charset.forName(words.get(named + 1));
    List<String> options = new ArrayList<>();
    List<Text> files = new ArrayList<>();
    for (String word : words) {
      if (word.endsWith(".java")) {
        files.add(new Text(word, encoding));
      } else {
        options.add(word);
      }
    }
    for (int tries = 0; tries < MAX_TRIES && !files.isEmpty(); tries++) {
      DiagnosticCollector<JavaFileObject> found = new DiagnosticCollector<>();
      try (StandardJavaFileManager manager =
          JAVAC.getStandardFileManager(found, Locale.ROOT, encoding)) {
        if (JAVAC.getTask(null, manager, found, options, null, files).call()) {
          return;
        }
      }
      if (!silence(found.getDiagnostics(), files) || !areTests) {
        return;
      }
    }
  }

  /** Reports the errors, and takes out what has them. False means that nothing could be. */
  private static boolean silence(List<Diagnostic<? extends JavaFileObject>> all, List<Text> files)
      throws IOException {
    List<Runnable> cuts = new ArrayList<>();
    for (Diagnostic<? extends JavaFileObject> error : all) {
      if (error.getKind() != Diagnostic.Kind.ERROR) {
        continue;
      }
      String message = "line " + error.getLineNumber() + ": " + error.getMessage(Locale.ROOT);
      Text file = error.getSource() instanceof Text ? (Text) error.getSource() : null;
      Part part = file == null ? null : partAt(file, error.getPosition());
      if (part != null) {
        cuts.add(() -> file.blank(part.start, part.end));
      } else if (file != null) {
        cuts.add(() -> files.remove(file));
      }
      answer(file == null ? "" : file.path, part == null ? "" : part.test, message);
    }
    cuts.forEach(Runnable::run);
    return !cuts.isEmpty();
  }

  /** Without any other part, the rest of a file might compile and mean something else. */
  private static Part partAt(Text file, long place) throws IOException {
    JavacTask task =
        (JavacTask)
            JAVAC.getTask(null, null, ignored -> {}, null, null, Collections.singleton(file));
    SourcePositions places = Trees.instance(task).getSourcePositions();
    CompilationUnitTree unit = task.parse().iterator().next();
    Part part = new Part();
    new TreeScanner<Void, Void>() {
      @Override
      public Void scan(Tree tree, Void none) {
        if (!(tree instanceof ImportTree || tree instanceof MethodTree)) {
          return super.scan(tree, none);
        }
        long start = places.getStartPosition(unit, tree);
        long end = places.getEndPosition(unit, tree);
        if (start <= place && place < end) {
          part.test = tree instanceof MethodTree ? nameOfTest((MethodTree) tree) : "import";
          part.start = start;
          part.end = end;
        }
        return null;
      }
    }.scan(unit, null);
    return part.test == null ? null : part;
  }

  private static String nameOfTest(MethodTree method) {
    String name = method.getName().toString();
    boolean isByName = name.startsWith("test") && method.getParameters().isEmpty();
    return isByName || TEST.matcher(method.getModifiers().toString()).find() ? name : null;
  }

  private static void answer(String path, String test, String message) {
    ANSWERS.println(path + "\t" + test + "\t" + message.replaceAll("\\s+", " "));
  }
}
