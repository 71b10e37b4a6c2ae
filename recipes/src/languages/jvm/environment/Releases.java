import java.io.File;
import java.io.FileInputStream;
import java.io.FileWriter;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.util.Collections;
import java.util.List;
import java.util.Properties;
import org.apache.maven.RepositoryUtils;
import org.apache.maven.execution.MavenSession;
import org.codehaus.plexus.component.repository.exception.ComponentLookupException;
import org.eclipse.aether.RepositoryException;
import org.eclipse.aether.RepositorySystem;
import org.eclipse.aether.artifact.Artifact;
import org.eclipse.aether.repository.RemoteRepository;
import org.eclipse.aether.repository.WorkspaceReader;
import org.eclipse.aether.repository.WorkspaceRepository;
import org.eclipse.aether.resolution.ArtifactRequest;
import org.eclipse.aether.resolution.VersionRangeRequest;
import org.eclipse.aether.version.Version;

/**
 * Answers for each snapshot from outside the project with a release: that of its number, or else
 * the last before it. A real snapshot would be gone, or newer than the commit.
 */
final class Releases implements WorkspaceReader {
  private static final File PINS = new File("/opt/venv/pins.txt");

  private final MavenSession session;
  private final Properties pins = new Properties();
  private final WorkspaceRepository repository = new WorkspaceRepository("releases");

  Releases(MavenSession session) {
    this.session = session;
    if (PINS.exists()) {
      try (InputStream from = new FileInputStream(PINS)) {
        pins.load(from);
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    }
  }

  @Override
  public WorkspaceRepository getRepository() {
    return repository;
  }

  @Override
  public List<String> findVersions(Artifact artifact) {
    return artifact.isSnapshot()
        ? Collections.singletonList(artifact.getBaseVersion())
        : Collections.emptyList();
  }

  @Override
  public synchronized File findArtifact(Artifact artifact) {
    if (!artifact.isSnapshot()) {
      return null;
    }
    String key =
        artifact.getGroupId() + "/" + artifact.getArtifactId() + "/" + artifact.getBaseVersion();
    if (!pins.containsKey(key) && !session.isOffline()) {
      pin(key, artifact);
    }
    return pins.containsKey(key) ? fetch(artifact.setVersion(pins.getProperty(key))) : null;
  }

  /** Gives null if no repository has it. */
  File fetch(Artifact artifact) {
    try {
      ArtifactRequest request = new ArtifactRequest(artifact, remotes(), null);
      return system()
          .resolveArtifact(session.getRepositorySession(), request)
          .getArtifact()
          .getFile();
    } catch (RepositoryException error) {
      System.err.println(error.getMessage());
      return null;
    }
  }

  private void pin(String key, Artifact artifact) {
    String number = artifact.getBaseVersion().replace("-SNAPSHOT", "");
    VersionRangeRequest request =
        new VersionRangeRequest(artifact.setVersion("(," + number + "]"), remotes(), null);
    try (Writer to = new FileWriter(PINS, true)) {
      List<Version> known =
          system().resolveVersionRange(session.getRepositorySession(), request).getVersions();
      for (int at = known.size() - 1; at >= 0; at--) {
        String version = known.get(at).toString();
        if (!version.endsWith("SNAPSHOT")) {
          pins.setProperty(key, version);
          to.write(key + "=" + version + "\n");
          return;
        }
      }
    } catch (IOException | RepositoryException error) {
      throw new IllegalStateException(error);
    }
  }

  private List<RemoteRepository> remotes() {
    return RepositoryUtils.toRepos(session.getRequest().getRemoteRepositories());
  }

  @SuppressWarnings("deprecation")
  private RepositorySystem system() {
    try {
      return session.getContainer().lookup(RepositorySystem.class);
    } catch (ComponentLookupException error) {
      throw new IllegalStateException(error);
    }
  }
}
