import java.util.Arrays;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.maven.AbstractMavenLifecycleParticipant;
import org.apache.maven.execution.BuildSuccess;
import org.apache.maven.execution.MavenSession;
import org.apache.maven.model.ConfigurationContainer;
import org.apache.maven.model.Plugin;
import org.apache.maven.project.MavenProject;
import org.codehaus.plexus.util.xml.Xpp3Dom;
import org.eclipse.aether.DefaultRepositorySystemSession;

/** Takes out of a Maven build all that only judges the code, and describes what it built. */
public final class TaskExtension extends AbstractMavenLifecycleParticipant {
  private static final Pattern NOT_NEEDED =
      Pattern.compile(
          "checkstyle|spotless|pmd|spotbugs|findbugs|enforcer|jacoco|cobertura|animal-sniffer|-rat-"
              + "|license|format|^fmt-|impsort|sortpom|prettier|modernizer|forbiddenapis|japicmp"
              + "|revapi|clirr|javadoc|gpg|toolchains|git-|buildnumber|ktlint|ktfmt|detekt|dokka"
              + "|cyclonedx|spdx|dependency-check|ossindex|duplicate-finder|editorconfig|rewrite"
              + "|tidy|whitespace|^versions-|pitest|sonar|coveralls|kover|develocity|maven-artifact");
  private static final Pattern JUDGES =
      Pattern.compile("error_prone|errorprone|nullaway|error-prone");
  private static final Pattern AGENTS =
      Pattern.compile("(?i)[$@]\\{([\\w.-]*(?:arg\\W?line|jacoco|coverage|agent)[\\w.-]*)}");

  private Releases releases;

  @Override
  public void afterSessionStart(MavenSession session) {
    releases = new Releases(session);
    ((DefaultRepositorySystemSession) session.getRepositorySession()).setWorkspaceReader(releases);
  }

  @Override
  public void afterProjectsRead(MavenSession session) {
    List<String> skipped =
        Arrays.asList(session.getUserProperties().getProperty("task.skipped", "").split(","));
    for (MavenProject project : session.getProjects()) {
      project
          .getBuild()
          .getPlugins()
          .removeIf(own -> NOT_NEEDED.matcher(own.getArtifactId()).find());
      project.getBuild().flushPluginMap();
      project.getProperties().putIfAbsent("argLine", "");
      for (Plugin plugin : project.getBuild().getPlugins()) {
        String name = plugin.getArtifactId();
        plugin.getExecutions().removeIf(own -> skipped.contains(name + ":" + own.getId()));
        plugin.flushExecutionMap();
        if (name.equals("maven-compiler-plugin")) {
          useOwnCompiler(plugin);
          plugin.getExecutions().forEach(TaskExtension::useOwnCompiler);
        } else if (name.equals("maven-surefire-plugin")) {
          startPlainly(plugin, project);
          plugin.getExecutions().forEach(own -> startPlainly(own, project));
        }
      }
    }
  }

  @Override
  public void afterSessionEnd(MavenSession session) {
    if (System.getenv("TASK_RECORDS") != null && session.getProjects() != null) {
      for (MavenProject project : session.getProjects()) {
        if (session.getResult().getBuildSummary(project) instanceof BuildSuccess) {
          new Description(project, releases).write(System.getenv("TASK_RECORDS"));
        }
      }
    }
  }

  /** A plugin for coverage would have set some of the options of Surefire's JVM. */
  private static void startPlainly(ConfigurationContainer holder, MavenProject project) {
    Xpp3Dom settings = (Xpp3Dom) holder.getConfiguration();
    Matcher unset = AGENTS.matcher(settings + project.getProperties().getProperty("argLine"));
    while (unset.find()) {
      project.getProperties().putIfAbsent(unset.group(1), "");
    }
    // Over TCP, it waits for ever for a JVM that did not start.
    if (settings != null) {
      remove(settings, Pattern.compile("^<forkNode>"));
    }
  }

  private static void useOwnCompiler(ConfigurationContainer holder) {
    Xpp3Dom given = (Xpp3Dom) holder.getConfiguration();
    Xpp3Dom settings = given == null ? new Xpp3Dom("configuration") : given;
    remove(settings, Pattern.compile("^<(fork|executable|compilerId|failOnWarning|jdkToolchain)>"));
    set(settings, "fork", "true");
    set(settings, "executable", "/opt/venv/bin/task-javac");
    set(settings, "compilerId", "javac");
    set(settings, "failOnWarning", "false");
    for (Xpp3Dom paths : settings.getChildren("annotationProcessorPaths")) {
      remove(paths, JUDGES);
    }
    holder.setConfiguration(settings);
  }

  private static void remove(Xpp3Dom holder, Pattern pattern) {
    for (int at = holder.getChildCount() - 1; at >= 0; at--) {
      Xpp3Dom child = holder.getChild(at);
      if (pattern.matcher("<" + child.getName() + ">" + child).find()) {
        holder.removeChild(at);
      }
    }
  }

  private static void set(Xpp3Dom holder, String name, String value) {
    Xpp3Dom child = new Xpp3Dom(name);
    child.setValue(value);
    holder.addChild(child);
  }
}
