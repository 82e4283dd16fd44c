package ringmq;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Messages.bodiesByQueue;
import static ringmq.harness.Messages.numbered;
import static ringmq.harness.Messages.queue;

import java.util.List;
import java.util.Map;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.junit.jupiter.api.Test;
import ringmq.harness.PushConsumer;
import ringmq.harness.SharedBrokerTest;

class PushConsumerTest extends SharedBrokerTest {
    @Test
    void theBacklogAndThenLiveMessagesArriveInQueueOrder() throws Exception {
        admin.createTopic(topic, 2);
        // More than one pull's worth.
        List<String> first = numbered("first", 50);
        List<String> second = numbered("second", 10);
        admin.send(queue(topic, 0), first.subList(0, 40));
        admin.send(queue(topic, 1), second.subList(0, 5));

        PushConsumer consumer = clients.pushConsumer(group, topic, "*");
        consumer.await(45);
        admin.send(queue(topic, 0), first.subList(40, 50));
        admin.send(queue(topic, 1), second.subList(5, 10));

        assertEquals(Map.of(0, first, 1, second), bodiesByQueue(consumer.await(60)));
    }

    @Test
    void groupsWithDifferentTagsEachGetTheirOwnSelection() throws Exception {
        admin.createTopic(topic, 1);
        PushConsumer warm = clients.pushConsumer(group + "-warm", topic, "red || 橙色");
        PushConsumer all = clients.pushConsumer(group + "-all", topic, "*");

        admin.sendTagged(queue, "blue", "red", "blue", "橙色");

        assertEquals(List.of("red", "橙色"), bodies(warm.await(2)));
        assertEquals(List.of("blue", "red", "blue", "橙色"), bodies(all.await(4)));
    }

    @Test
    void aGroupResumesWhereItStopped() throws Exception {
        admin.createTopic(topic, 1);
        admin.send(queue, numbered("old", 3));
        PushConsumer first = clients.pushConsumer(group, topic, "*");
        first.await(3);
        admin.awaitCommitted(group, queue, 3);
        first.shutdown();

        admin.send(queue, numbered("new", 2));

        assertEquals(numbered("old", 3), bodies(first.received()));
        assertEquals(numbered("new", 2), bodies(clients.pushConsumer(group, topic, "*").await(2)));
    }

    @Test
    void aConsumerWorksThroughTheVipPort() throws Exception {
        admin.createTopic(topic, 1);
        admin.send(queue, List.of("important"));
        DefaultMQPushConsumer vip = new DefaultMQPushConsumer(group);
        vip.setVipChannelEnabled(true);
        vip.subscribe(topic, "*");

        assertEquals(List.of("important"), bodies(clients.start(vip).await(1)));
    }
}
