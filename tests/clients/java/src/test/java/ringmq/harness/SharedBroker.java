package ringmq.harness;

import java.io.IOException;
import org.apache.rocketmq.client.exception.MQClientException;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** A broker that the first test to need it starts, and that JUnit closes after the last test. */
final class SharedBroker implements AutoCloseable {
    private final Broker broker;
    private final Admin admin;

    private SharedBroker(String label, String... settings) {
        try {
            broker = new Broker(label + "-", settings);
            admin = new Admin(broker);
        } catch (IOException | MQClientException e) {
            throw new IllegalStateException("the " + label + " broker did not start", e);
        }
    }

    /** Gives the test the broker with this label. */
    static BeforeEachCallback attach(BrokerTest test, String label, String... settings) {
        return context -> {
            SharedBroker shared = context.getRoot().getStore(ExtensionContext.Namespace.create(SharedBroker.class))
                .getOrComputeIfAbsent(label, key -> new SharedBroker(label, settings), SharedBroker.class);
            test.use(shared.broker, shared.admin);
        };
    }

    @Override
    public void close() throws IOException {
        admin.shutdown();
        broker.discard();
    }
}
