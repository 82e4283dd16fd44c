package ringmq.harness;

import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import org.awaitility.Awaitility;
import org.awaitility.core.ConditionFactory;
import org.awaitility.core.ThrowingRunnable;

/** How long the tests wait for a condition. */
public final class Waits {
    /** Where time is not the point. A client that skips a heartbeat sends the next one 30 s later. */
    public static final Duration PATIENCE = Duration.ofSeconds(60);
    /** Well short of the client's 20 s timers, so that only the broker's doing can meet it. */
    public static final Duration PROMPTLY = Duration.ofSeconds(10);

    private static final Duration POLL_INTERVAL = Duration.ofMillis(20);

    private Waits() {
    }

    public static ConditionFactory within(Duration limit) {
        // Tests share the JVM, so another thread's exception is not this test's failure.
        return Awaitility.await().dontCatchUncaughtExceptions().pollInSameThread()
            .pollDelay(Duration.ZERO).pollInterval(POLL_INTERVAL).atMost(limit);
    }

    public static void eventually(ThrowingRunnable assertion) {
        within(PATIENCE).untilAsserted(assertion);
    }

    public static void untilAfter(long epochMillis) {
        within(PATIENCE).until(() -> System.currentTimeMillis() > epochMillis);
    }

    /** Asserts that a wait was long enough. A busy machine can make any wait longer. */
    public static void assertNotBefore(long earliestMillis, long actualMillis) {
        assertTrue(actualMillis >= earliestMillis, () -> earliestMillis - actualMillis + " ms early");
    }
}
