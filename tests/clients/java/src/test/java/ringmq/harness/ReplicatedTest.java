package ringmq.harness;

import java.io.IOException;
import java.time.Duration;
import java.util.function.Supplier;
import org.apache.rocketmq.client.exception.MQClientException;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.RegisterExtension;

/** For tests with a group of brokers of their own. The admin follows the master, and `broker` is not set. */
public abstract class ReplicatedTest extends BrokerTest {
    /** For clients that follow a change of master. */
    protected static final Duration FRESH_ROUTES = Duration.ofMillis(500);
    /** As by default for the first 30 s, but a slow test cannot pass by fetching the new route. */
    protected static final Duration OLD_ROUTES = Duration.ofHours(1);

    protected Nodes nodes;

    /** A callback, so that it runs after the test's clients have shut down. */
    @RegisterExtension
    final AfterEachCallback discard = context -> {
        if (admin != null) {
            admin.shutdown();
        }
        if (nodes != null) {
            nodes.discard();
        }
    };

    /** Starts three nodes in controller mode, and creates the topic with one queue. The settings are flags. */
    protected final void startCluster(Duration routePoll, String... settings) throws Exception {
        nodes = new Nodes(topic, 3);
        nodes.startWithControllers(settings);
        connect(nodes::nameServers, routePoll);
        admin.createTopic(topic, 1);
    }

    /** Starts the SYNC_MASTER of a pair. The test starts the slave, and connects. */
    protected final Broker startSyncMaster(String... settings) throws IOException {
        nodes = new Nodes(topic, 2);
        return nodes.startAs("SYNC_MASTER", settings);
    }

    protected final void connect(Supplier<String> nameServers, Duration routePoll) throws MQClientException {
        admin = new Admin(new Clients(nodes::master, nameServers, (int) FRESH_ROUTES.toMillis()));
        clients = new Clients(nodes::master, nameServers, (int) routePoll.toMillis());
    }
}
