import java.util.List;
import java.util.stream.Collectors;
import org.testng.IMethodInstance;
import org.testng.IMethodInterceptor;
import org.testng.ITestContext;
import org.testng.ITestNGListener;
import org.testng.ITestResult;
import org.testng.TestListenerAdapter;
import org.testng.TestNG;

/** Runs the tests of TestNG. */
public final class OnTestNg extends TestListenerAdapter
    implements Tests.Framework, IMethodInterceptor {
  private static final String NAME = "name in the verifier";

  private String launched;

  @Override
  public void run(Class<?> type) {
    launched = type.getName();
    TestNG runner = new TestNG(false);
    runner.setVerbose(0);
    runner.setTestClasses(new Class<?>[] {type});
    runner.setGroups(String.join(",", Tests.job("with")));
    runner.setExcludedGroups(String.join(",", Tests.job("without")));
    runner.addListener((ITestNGListener) this);
    runner.run();
  }

  @Override
  public List<IMethodInstance> intercept(List<IMethodInstance> all, ITestContext context) {
    return all.stream()
        .filter(own -> Tests.wants(launched, own.getMethod().getMethodName()))
        .collect(Collectors.toList());
  }

  private String name(ITestResult test) {
    if (test.getAttribute(NAME) == null) {
      String method = test.getMethod().getMethodName();
      test.setAttribute(NAME, Tests.name(launched, method, test.getParameters().length > 0));
    }
    return (String) test.getAttribute(NAME);
  }

  @Override
  public void onTestStart(ITestResult test) {
    Tests.start(name(test));
  }

  @Override
  public void onTestSuccess(ITestResult test) {
    Tests.result(name(test), "passed", null);
  }

  @Override
  public void onTestFailure(ITestResult test) {
    Tests.result(name(test), "failed", test.getThrowable());
  }

  @Override
  public void onTestSkipped(ITestResult test) {
    Tests.result(name(test), "skipped", null);
  }

  @Override
  public void onConfigurationFailure(ITestResult step) {
    Tests.outside(step.getThrowable());
  }
}
