package ringmq;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Messages.bodiesByQueue;
import static ringmq.harness.Messages.numbered;
import static ringmq.harness.Messages.queue;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import ringmq.harness.LitePullConsumer;
import ringmq.harness.SharedBrokerTest;

class LitePullTest extends SharedBrokerTest {
    @BeforeEach
    void createTopic() throws Exception {
        admin.createTopic(topic, 2);
    }

    @Test
    void aSubscriberGetsItsTagsFromEveryQueue() throws Exception {
        admin.sendTagged(queue(topic, 0), "red", "blue", "green");
        admin.sendTagged(queue(topic, 1), "blue", "green");

        LitePullConsumer consumer = clients.liteSubscriber(group, topic, "red || green");

        assertEquals(Map.of(0, List.of("red", "green"), 1, List.of("green")), bodiesByQueue(consumer.poll(3)));
    }

    @Test
    void anAssigneeGetsOnlyItsQueue() throws Exception {
        admin.send(queue(topic, 0), List.of("not assigned"));
        admin.send(queue(topic, 1), List.of("backlog"));

        LitePullConsumer consumer = clients.liteAssignee(group, queue(topic, 1));

        assertEquals(List.of("backlog"), bodies(consumer.poll(1)));
        admin.send(queue(topic, 1), List.of("live"));
        assertEquals(List.of("live"), bodies(consumer.poll(1)));
    }

    @Test
    void seekingBackReplaysFromThatOffset() throws Exception {
        admin.send(queue, numbered("m", 5));
        LitePullConsumer consumer = clients.liteAssignee(group, queue);
        assertEquals(numbered("m", 5), bodies(consumer.poll(5)));

        consumer.client().seek(queue, 3);

        assertEquals(List.of("m3", "m4"), bodies(consumer.poll(2)));
    }

    @Test
    @SuppressWarnings("deprecation") // 4.8.0 has only commitSync
    void aCommitReachesTheBroker() throws Exception {
        admin.send(queue, numbered("m", 4));
        LitePullConsumer consumer = clients.liteAssignee(group, queue);
        consumer.poll(4);

        consumer.client().commitSync();
        consumer.client().shutdown();

        admin.awaitCommitted(group, queue, 4);
    }
}
