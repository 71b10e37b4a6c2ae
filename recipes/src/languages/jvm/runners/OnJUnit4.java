import java.lang.reflect.Method;
import java.util.Arrays;
import junit.framework.TestCase;
import org.junit.Test;
import org.junit.experimental.categories.Category;
import org.junit.runner.Description;
import org.junit.runner.JUnitCore;
import org.junit.runner.Request;
import org.junit.runner.RunWith;
import org.junit.runner.Runner;
import org.junit.runner.manipulation.Filter;
import org.junit.runner.manipulation.NoTestsRemainException;
import org.junit.runner.notification.Failure;
import org.junit.runner.notification.RunListener;

/** Runs the tests of JUnit 3 and 4. */
public final class OnJUnit4 extends RunListener implements Tests.Framework {
  private String running;
  private String outcome;
  private Throwable error;

  @Override
  public void run(Class<?> type) {
    if (!isItsOwn(type)) {
      return;
    }
    Runner runner = Request.aClass(type).getRunner();
    try {
      new Wanted().apply(runner);
    } catch (NoTestsRemainException none) {
      return;
    }
    JUnitCore core = new JUnitCore();
    core.addListener(this);
    core.run(runner);
  }

  private static boolean isItsOwn(Class<?> type) {
    boolean hasTests = false;
    for (Method method : type.getMethods()) {
      hasTests |= method.isAnnotationPresent(Test.class) || method.getName().equals("suite");
    }
    return hasTests
        || type.isAnnotationPresent(RunWith.class)
        || TestCase.class.isAssignableFrom(type);
  }

  private static String method(Description test) {
    return String.valueOf(test.getMethodName()).split("[\\[(]", 2)[0].trim();
  }

  private static String name(Description test) {
    return Tests.name(
        test.getClassName(), method(test), !method(test).equals(test.getMethodName()));
  }

  private static final class Wanted extends Filter {
    @Override
    public boolean shouldRun(Description test) {
      Category own = test.getAnnotation(Category.class);
      if (own != null
          && Arrays.stream(own.value())
              .anyMatch(one -> Tests.job("without").contains(one.getName()))) {
        return false;
      }
      return test.isTest()
          ? Tests.wants(test.getClassName(), method(test))
          : test.getChildren().stream().anyMatch(this::shouldRun);
    }

    @Override
    public String describe() {
      return "the tests that are wanted";
    }
  }

  @Override
  public void testStarted(Description test) {
    // Some runners cannot be filtered.
    running = Tests.wants(test.getClassName(), method(test)) ? name(test) : "";
    outcome = "passed";
    error = null;
    if (!running.isEmpty()) {
      Tests.start(running);
    }
  }

  @Override
  public void testFailure(Failure failure) {
    if (running == null) {
      Tests.outside(failure.getException());
    } else if (error == null) {
      outcome = "failed";
      error = failure.getException();
    }
  }

  @Override
  public void testAssumptionFailure(Failure failure) {
    outcome = error == null ? "skipped" : outcome;
  }

  @Override
  public void testFinished(Description test) {
    if (running != null && !running.isEmpty()) {
      Tests.result(running, outcome, error);
    }
    running = null;
  }

  @Override
  public void testIgnored(Description test) {
    if (test.getMethodName() != null) {
      Tests.result(name(test), "skipped", null);
    }
  }
}
