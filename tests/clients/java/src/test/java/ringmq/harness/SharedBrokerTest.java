package ringmq.harness;

import java.io.IOException;
import org.apache.rocketmq.client.exception.MQClientException;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.RegisterExtension;

/** For tests that can share one broker with default settings. */
public abstract class SharedBrokerTest extends BrokerTest {
    @RegisterExtension
    final BeforeEachCallback attach = context -> {
        // JUnit closes what the root store holds after the last test.
        Shared shared = context.getRoot().getStore(ExtensionContext.Namespace.GLOBAL)
            .getOrComputeIfAbsent(Shared.class);
        use(shared.broker, shared.admin);
    };

    private static final class Shared implements AutoCloseable {
        private final Broker broker;
        private final Admin admin;

        Shared() throws IOException, MQClientException {
            broker = new Broker("shared-");
            admin = new Admin(broker);
        }

        @Override
        public void close() throws IOException {
            admin.shutdown();
            broker.discard();
        }
    }
}
