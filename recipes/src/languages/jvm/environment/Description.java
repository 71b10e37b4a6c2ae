import java.io.File;
import java.io.FileWriter;
import java.io.IOException;
import java.io.Writer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.maven.artifact.Artifact;
import org.apache.maven.artifact.DependencyResolutionRequiredException;
import org.apache.maven.model.Build;
import org.apache.maven.model.Plugin;
import org.apache.maven.model.PluginExecution;
import org.apache.maven.model.Resource;
import org.apache.maven.project.MavenProject;
import org.codehaus.plexus.util.xml.Xpp3Dom;
import org.eclipse.aether.artifact.DefaultArtifact;

/** How Surefire would run the tests of a module, as the records that `jvm_build.py` reads. */
final class Description {
  private static final Pattern PROPERTY = Pattern.compile("[$@]\\{([^}]*)}");
  private static final List<String> USUAL_TESTS =
      Arrays.asList("**/Test*", "**/*Test", "**/*Tests", "**/*TestCase");

  private final MavenProject project;
  private final Releases releases;
  private final StringBuilder records = new StringBuilder();

  Description(MavenProject project, Releases releases) {
    this.project = project;
    this.releases = releases;
  }

  void write(String path) {
    try (Writer to = new FileWriter(path, true)) {
      Build build = project.getBuild();
      add("module", project.getBasedir().getPath());
      add("release", project.getArtifactId(), project.getVersion());
      add("made", build.getDirectory());
      add("tests", build.getTestOutputDirectory());
      addResources(project.getResources(), build.getOutputDirectory());
      addResources(project.getTestResources(), build.getTestOutputDirectory());
      addClassPath();
      addSettings(surefire());
      to.write(records.toString());
    } catch (IOException | DependencyResolutionRequiredException error) {
      throw new IllegalStateException(error);
    }
  }

  private void add(String key, String... values) {
    records.append(key);
    for (String value : values) {
      records.append('\t').append(value.replaceAll("\\s", " "));
    }
    records.append('\n');
  }

  private void addResources(List<Resource> all, String output) {
    for (Resource own : all) {
      String target = own.getTargetPath() == null ? "" : own.getTargetPath();
      String folder = new File(output).toPath().resolve(target).toString();
      boolean isPlain =
          !own.isFiltering() && own.getIncludes().isEmpty() && own.getExcludes().isEmpty();
      add("resources", own.getDirectory(), folder, isPlain ? "plain" : "");
    }
  }

  /**
   * Surefire adds the JUnit Platform's launcher and Jupiter's engine, if a project leaves them out.
   */
  private void addClassPath() throws DependencyResolutionRequiredException {
    project.setArtifactFilter(artifact -> true);
    List<String> entries = new ArrayList<>(project.getTestClasspathElements());
    Map<String, Artifact> known = project.getArtifactMap();
    String platform = "org.junit.platform:junit-platform-";
    String[][] needs = {
      {platform + "commons", platform + "engine"},
      {platform + "commons", platform + "launcher"},
      {"org.junit.jupiter:junit-jupiter-api", "org.junit.jupiter:junit-jupiter-engine"}
    };
    for (String[] need : needs) {
      if (known.containsKey(need[0]) && !known.containsKey(need[1])) {
        File jar =
            releases.fetch(new DefaultArtifact(need[1] + ":" + known.get(need[0]).getVersion()));
        entries.add(String.valueOf(jar));
      }
    }
    for (Xpp3Dom own : list(surefire(), "additionalClasspathElements")) {
      entries.add(project.getBasedir().toPath().resolve(filled(own.getValue())).toString());
    }
    add("classpath", entries.toArray(new String[0]));
  }

  private Xpp3Dom surefire() {
    Plugin plugin = project.getPlugin("org.apache.maven.plugins:maven-surefire-plugin");
    List<PluginExecution> runs = plugin == null ? new ArrayList<>() : plugin.getExecutions();
    for (PluginExecution run : runs) {
      Xpp3Dom settings = (Xpp3Dom) run.getConfiguration();
      boolean isOff = settings != null && value(settings, "skip").equals("true");
      if (settings != null && !isOff && !"none".equals(run.getPhase())) {
        return settings;
      }
    }
    return new Xpp3Dom("configuration");
  }

  private void addSettings(Xpp3Dom settings) {
    add("property", "basedir", project.getBasedir().getPath());
    add("line", value(settings, "argLine"));
    add("directory", value(settings, "workingDirectory"));
    add("groups", value(settings, "groups"), value(settings, "excludedGroups"));
    add("apart", value(settings, "reuseForks").equals("false") ? "yes" : "");
    for (Xpp3Dom own : list(settings, "systemPropertyVariables")) {
      add("property", own.getName(), filled(own.getValue()));
    }
    for (Xpp3Dom own : list(settings, "systemProperties")) {
      add("property", value(own, "name"), value(own, "value"));
    }
    for (Xpp3Dom own : list(settings, "environmentVariables")) {
      add("variable", own.getName(), filled(own.getValue()));
    }
    for (Xpp3Dom own : list(settings, "excludes")) {
      add("exclude", filled(own.getValue()));
    }
    for (Xpp3Dom own : list(settings, "includes")) {
      add("include", filled(own.getValue()));
    }
    if (list(settings, "includes").length == 0) {
      USUAL_TESTS.forEach(pattern -> add("include", pattern));
    }
  }

  private static Xpp3Dom[] list(Xpp3Dom settings, String name) {
    return settings.getChild(name) == null ? new Xpp3Dom[0] : settings.getChild(name).getChildren();
  }

  private String value(Xpp3Dom settings, String name) {
    Xpp3Dom child = settings.getChild(name);
    return filled(child == null ? project.getProperties().getProperty(name) : child.getValue());
  }

  /** Plugins set some properties as they run. */
  private String filled(String text) {
    Matcher found = PROPERTY.matcher(text == null ? "" : text);
    StringBuffer result = new StringBuffer();
    while (found.find()) {
      String value = project.getProperties().getProperty(found.group(1), "");
      found.appendReplacement(result, Matcher.quoteReplacement(value));
    }
    return found.appendTail(result).toString().trim();
  }
}
