package ringmq.harness;

import java.util.List;
import java.util.stream.Collectors;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.RegisterExtension;

/** For tests that share one broker whose delays and transaction checks take seconds, not minutes. */
public abstract class QuickBrokerTest extends BrokerTest {
    /** The delay of each level, from level 1. Retries start at level 3. */
    protected static final List<Integer> LEVEL_SECONDS = List.of(1, 1, 1, 2, 3);
    protected static final int TRANSACTION_TIMEOUT_MILLIS = 2000;
    protected static final int CHECK_INTERVAL_MILLIS = 1000;
    protected static final int MOST_CHECKS = 6;

    @RegisterExtension
    final BeforeEachCallback attach = SharedBroker.attach(this, "quick",
        "--messageDelayLevel", LEVEL_SECONDS.stream().map(seconds -> seconds + "s").collect(Collectors.joining(" ")),
        "--transactionTimeOut", String.valueOf(TRANSACTION_TIMEOUT_MILLIS),
        "--transactionCheckInterval", String.valueOf(CHECK_INTERVAL_MILLIS),
        "--transactionCheckMax", String.valueOf(MOST_CHECKS),
        "--traceTopicEnable", "true");

    protected static long levelMillis(int level) {
        return LEVEL_SECONDS.get(level - 1) * 1000L;
    }
}
