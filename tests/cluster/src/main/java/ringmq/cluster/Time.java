package ringmq.cluster;

import java.time.Duration;
import java.util.function.BooleanSupplier;

/** Waiting, on a clock that only goes forward. */
final class Time {
    /** Far beyond any recovery, so that a busy machine does not fail a run. */
    static final Duration PATIENCE = Duration.ofSeconds(90);

    private static final long POLL_MILLIS = 25;
    private static final long START_NANOS = System.nanoTime();

    private Time() {
    }

    static long nowMicros() {
        return (System.nanoTime() - START_NANOS) / 1000;
    }

    static long nowMillis() {
        return nowMicros() / 1000;
    }

    static void pass(long millis) {
        try {
            Thread.sleep(Math.max(0, millis));
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    /** Whether the condition came to hold before patience ran out. */
    static boolean waitFor(BooleanSupplier condition) {
        long deadline = nowMillis() + PATIENCE.toMillis();
        while (!condition.getAsBoolean()) {
            if (nowMillis() > deadline) {
                return false;
            }
            pass(POLL_MILLIS);
        }
        return true;
    }

    static void require(String what, BooleanSupplier condition) {
        if (!waitFor(condition)) {
            throw new AssertionError("waited " + PATIENCE.toSeconds() + " s in vain for " + what);
        }
    }
}
