import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import org.junit.platform.engine.FilterResult;
import org.junit.platform.engine.TestDescriptor;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.TestSource;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.Launcher;
import org.junit.platform.launcher.PostDiscoveryFilter;
import org.junit.platform.launcher.TagFilter;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.TestPlan;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/** Runs the tests of every engine of the JUnit Platform, one at a time. */
public final class OnPlatform implements Tests.Framework, TestExecutionListener {
  private static final Launcher LAUNCHER = LauncherFactory.create();

  private final Map<TestIdentifier, String> names = new HashMap<>();
  private TestPlan plan;
  private String launched;

  @Override
  public void run(Class<?> type) {
    launched = type.getName();
    LauncherDiscoveryRequestBuilder request =
        LauncherDiscoveryRequestBuilder.request()
            .selectors(DiscoverySelectors.selectClass(type))
            .configurationParameter("junit.jupiter.execution.parallel.enabled", "false")
            .filters((PostDiscoveryFilter) test -> FilterResult.includedIf(isWanted(test)));
    if (!Tests.job("with").isEmpty()) {
      request.filters(TagFilter.includeTags(Tests.job("with")));
    }
    if (!Tests.job("without").isEmpty()) {
      request.filters(TagFilter.excludeTags(Tests.job("without")));
    }
    LAUNCHER.execute(request.build(), this);
  }

  private static Optional<MethodSource> method(Optional<TestSource> source) {
    return source.filter(MethodSource.class::isInstance).map(MethodSource.class::cast);
  }

  private static boolean isWanted(TestDescriptor test) {
    return method(test.getSource())
        .map(own -> Tests.wants(own.getClassName(), own.getMethodName()))
        .orElse(true);
  }

  /** A case belongs to the outermost method above it. Some engines' tests are no methods at all. */
  private String name(TestIdentifier test) {
    MethodSource outermost = null;
    boolean isCase = false;
    StringBuilder titles = new StringBuilder();
    for (TestIdentifier own = test; own != null; own = plan.getParent(own).orElse(null)) {
      if (method(own.getSource()).isPresent()) {
        outermost = method(own.getSource()).get();
        isCase = !own.equals(test) || test.getLegacyReportingName().endsWith("]");
      }
      if (plan.getParent(own).flatMap(plan::getParent).isPresent()) {
        titles.insert(0, own.getDisplayName() + (own.equals(test) ? "" : "::"));
      }
    }
    return outermost == null
        ? Tests.name(launched, titles.toString(), false)
        : Tests.name(outermost.getClassName(), outermost.getMethodName(), isCase);
  }

  @Override
  public void testPlanExecutionStarted(TestPlan started) {
    plan = started;
  }

  @Override
  public void executionStarted(TestIdentifier test) {
    if (test.isTest()) {
      Tests.start(names.computeIfAbsent(test, this::name));
    }
  }

  @Override
  public void executionSkipped(TestIdentifier test, String reason) {
    if (method(test.getSource()).isPresent()) {
      Tests.result(name(test), "skipped", null);
    }
  }

  @Override
  public void executionFinished(TestIdentifier test, TestExecutionResult result) {
    boolean hasFailed = result.getStatus() == TestExecutionResult.Status.FAILED;
    boolean hasPassed = result.getStatus() == TestExecutionResult.Status.SUCCESSFUL;
    Throwable error = result.getThrowable().filter(any -> hasFailed).orElse(null);
    if (test.isTest()) {
      Tests.result(names.get(test), hasFailed ? "failed" : hasPassed ? "passed" : "skipped", error);
    } else if (hasFailed) {
      Tests.outside(error);
    }
  }
}
