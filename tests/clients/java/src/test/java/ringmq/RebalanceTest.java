package ringmq;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static ringmq.harness.Admin.READ_WRITE;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Messages.bodiesByQueue;
import static ringmq.harness.Messages.queue;
import static ringmq.harness.Waits.PROMPTLY;
import static ringmq.harness.Waits.eventually;
import static ringmq.harness.Waits.within;

import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import ringmq.harness.Codes;
import ringmq.harness.PushConsumer;
import ringmq.harness.RawConnection;
import ringmq.harness.SharedBrokerTest;
import ringmq.harness.TopicShape;

class RebalanceTest extends SharedBrokerTest {
    private static final Set<Integer> ALL_QUEUES = Set.of(0, 1, 2, 3);

    @BeforeEach
    void createTopic() throws Exception {
        admin.createTopic(topic, ALL_QUEUES.size());
    }

    @Test
    void queuesMovePromptlyWhenAConsumerJoinsAndLeaves() throws Exception {
        PushConsumer first = clients.pushConsumer(group, topic, "*");
        eventually(() -> assertEquals(ALL_QUEUES, first.ownedQueueIds(topic)));

        PushConsumer second = clients.pushConsumer(group, topic, "*");

        within(PROMPTLY).untilAsserted(() -> assertEquals(Set.of(Set.of(0, 1), Set.of(2, 3)),
            new HashSet<>(List.of(first.ownedQueueIds(topic), second.ownedQueueIds(topic)))));
        assertEquals(Set.of(first.clientId(), second.clientId()), admin.members(group));
        sendToEveryQueue("shared");
        assertEquals(first.ownedQueueIds(topic), bodiesByQueue(first.await(2)).keySet());
        assertEquals(second.ownedQueueIds(topic), bodiesByQueue(second.await(2)).keySet());

        second.shutdown();

        within(PROMPTLY).untilAsserted(() -> assertEquals(ALL_QUEUES, first.ownedQueueIds(topic)));
        assertEquals(Set.of(first.clientId()), admin.members(group));
        sendToEveryQueue("alone");
        eventually(() -> assertEquals(ALL_QUEUES.size(), Collections.frequency(bodies(first.received()), "alone")));
    }

    @Test
    void aMemberIsNotifiedWhenAnotherJoins() throws Exception {
        RawConnection first = join("first");
        // The first notice is about its own arrival.
        assertNotified(first);

        join("second");

        assertNotified(first);
        assertEquals(Set.of("first", "second"), admin.members(group));
    }

    @Test
    void aMemberIsNotifiedWhenAnotherUnregisters() throws Exception {
        RawConnection leaver = join("leaver");
        RawConnection stayer = join("stayer");
        assertNotified(stayer);

        leaver.call(Codes.UNREGISTER_CLIENT, Map.of("clientID", "leaver", "consumerGroup", group));

        assertNotified(stayer);
        assertEquals(Set.of("stayer"), admin.members(group));
    }

    @Test
    void aMemberIsNotifiedWhenAnotherLosesItsConnection() throws Exception {
        RawConnection leaver = join("leaver");
        RawConnection stayer = join("stayer");
        assertNotified(stayer);

        leaver.close();

        assertNotified(stayer);
        assertEquals(Set.of("stayer"), admin.members(group));
    }

    @Test
    void aHeartbeatGivesTheGroupARoutedRetryTopic() throws Exception {
        join("member");

        admin.awaitRoute("%RETRY%" + group, new TopicShape(1, 1, READ_WRITE));
    }

    private void sendToEveryQueue(String body) throws Exception {
        for (int queueId : ALL_QUEUES) {
            admin.send(queue(topic, queueId), List.of(body));
        }
    }

    private RawConnection join(String clientId) throws Exception {
        RawConnection connection = clients.rawConnection();
        connection.join(clientId, group, topic);
        return connection;
    }

    private void assertNotified(RawConnection member) throws Exception {
        RemotingCommand notice = member.nextNotice();
        assertEquals(Codes.NOTIFY_CONSUMER_IDS_CHANGED, notice.getCode());
        assertEquals(group, notice.getExtFields().get("consumerGroup"));
        assertTrue(notice.isOnewayRPC());
    }
}
