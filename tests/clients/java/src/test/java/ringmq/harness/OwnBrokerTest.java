package ringmq.harness;

import java.io.IOException;
import org.apache.rocketmq.client.exception.MQClientException;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.RegisterExtension;

/** For tests that restart their broker or change its settings. */
public abstract class OwnBrokerTest extends BrokerTest {
    /** A callback, so that it runs after the test's clients have shut down. */
    @RegisterExtension
    final AfterEachCallback discard = context -> {
        if (broker != null) {
            admin.shutdown();
            broker.discard();
        }
    };

    /** The settings are flags, such as "--maxMessageSize", "1024". */
    protected final void startBroker(String... settings) throws IOException, MQClientException {
        Broker started = new Broker(topic + "-", settings);
        use(started, new Admin(started));
    }
}
