package ringmq.harness;

import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.RegisterExtension;

/** For tests that can share one broker with default settings. */
public abstract class SharedBrokerTest extends BrokerTest {
    @RegisterExtension
    final BeforeEachCallback attach = SharedBroker.attach(this, "shared");
}
