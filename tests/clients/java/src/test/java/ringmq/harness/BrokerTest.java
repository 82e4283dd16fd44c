package ringmq.harness;

import java.util.concurrent.atomic.AtomicInteger;
import org.apache.rocketmq.common.message.MessageQueue;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.TestInfo;

/** Gives each test a topic name and a group name of its own, and clears up after it. */
public abstract class BrokerTest {
    private static final AtomicInteger TESTS = new AtomicInteger();

    protected String topic;
    protected String group;
    /** Queue 0 of the topic, which does not exist until the test creates it. */
    protected MessageQueue queue;
    protected Broker broker;
    protected Admin admin;
    protected Clients clients;

    @BeforeEach
    final void chooseNames(TestInfo test) {
        topic = test.getTestMethod().orElseThrow().getName() + "-" + TESTS.incrementAndGet();
        group = "group-" + topic;
        queue = Messages.queue(topic, 0);
    }

    @AfterEach
    final void shutDownClients() {
        if (clients != null) {
            clients.shutDownAll();
        }
    }

    final void use(Broker running, Admin itsAdmin) {
        broker = running;
        admin = itsAdmin;
        clients = new Clients(running);
    }
}
