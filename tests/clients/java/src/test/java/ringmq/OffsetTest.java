package ringmq;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static ringmq.harness.Messages.numbered;
import static ringmq.harness.Messages.queue;
import static ringmq.harness.Waits.PATIENCE;
import static ringmq.harness.Waits.within;

import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import ringmq.harness.Admin;
import ringmq.harness.Codes;
import ringmq.harness.RingMqOnly;
import ringmq.harness.SharedBrokerTest;

@SuppressWarnings("deprecation") // DefaultMQPullConsumer
class OffsetTest extends SharedBrokerTest {
    private DefaultMQPullConsumer consumer;

    @BeforeEach
    void createTopicAndConsumer() throws Exception {
        admin.createTopic(topic, 2);
        consumer = clients.pullConsumer(group);
    }

    @Test
    void minAndMaxOffsetsBoundEachQueue() throws Exception {
        admin.send(queue, numbered("m", 3));

        assertEquals(0, consumer.minOffset(queue));
        assertEquals(3, consumer.maxOffset(queue));
        assertEquals(0, consumer.minOffset(queue(topic, 1)));
        assertEquals(0, consumer.maxOffset(queue(topic, 1)));
    }

    @Test
    void aCommitBelongsToOneGroupAndOneQueue() throws Exception {
        MessageQueue otherQueue = queue(topic, 1);
        admin.send(queue, numbered("m", 5));
        admin.send(otherQueue, numbered("m", 5));
        DefaultMQPullConsumer otherGroup = clients.pullConsumer(group + "-other");

        Admin.commit(consumer, queue, 4);
        Admin.commit(consumer, otherQueue, 2);
        Admin.commit(otherGroup, queue, 1);

        assertEquals(4, consumer.fetchConsumeOffset(queue, true));
        assertEquals(2, consumer.fetchConsumeOffset(otherQueue, true));
        assertEquals(1, otherGroup.fetchConsumeOffset(queue, true));
    }

    @Test
    void aCommitMayGoBackwards() throws Exception {
        admin.send(queue, numbered("m", 5));
        Admin.commit(consumer, queue, 5);

        Admin.commit(consumer, queue, 2);

        assertEquals(OptionalLong.of(2), admin.committedOffset(group, queue));
    }

    @Test
    void aOneWayCommitIsStored() throws Exception {
        admin.send(queue, numbered("m", 5));
        Admin.commit(consumer, queue, 1);

        consumer.getOffsetStore().updateConsumeOffsetToBroker(queue, 3, true);

        admin.awaitCommitted(group, queue, 3);
    }

    @Test
    void aPullCanCarryACommit() throws Exception {
        admin.send(queue, numbered("m", 5));
        int commitAndSubscriptionFlags = 1 | 4;

        RemotingCommand response = clients.rawConnection().call(Codes.PULL_MESSAGE, Map.of(
            "consumerGroup", group, "topic", topic, "queueId", 0, "queueOffset", 4, "maxMsgNums", 32,
            "sysFlag", commitAndSubscriptionFlags, "commitOffset", 3, "suspendTimeoutMillis", 0,
            "subscription", "*", "subVersion", 0));

        assertEquals(Codes.SUCCESS, response.getCode(), response.getRemark());
        admin.awaitCommitted(group, queue, 3);
    }

    @Test
    void aNewGroupStartsAtZeroInAYoungQueue() throws Exception {
        admin.send(queue, numbered("m", 3));

        assertEquals(OptionalLong.of(0), admin.committedOffset(group, queue));
    }

    @Test
    @RingMqOnly
    void aNewGroupStartsAtZeroInAnEmptyQueue() throws Exception {
        assertEquals(OptionalLong.of(0), admin.committedOffset(group, queue));
    }

    @Test
    void aSearchByTimeFindsTheFirstMessageStoredAtOrAfterIt() throws Exception {
        int count = 5;
        for (String body : numbered("m", count)) {
            admin.send(queue, List.of(body));
            // Leaves a millisecond in which nothing was stored between each two messages.
            long sentAt = System.currentTimeMillis();
            within(PATIENCE).until(() -> System.currentTimeMillis() > sentAt + 1);
        }

        for (MessageExt stored : admin.read(queue, count)) {
            long offset = stored.getQueueOffset();
            assertEquals(offset, consumer.searchOffset(queue, stored.getStoreTimestamp() - 1));
            assertEquals(offset, consumer.searchOffset(queue, stored.getStoreTimestamp()));
            assertEquals(offset + 1, consumer.searchOffset(queue, stored.getStoreTimestamp() + 1));
        }
        assertEquals(0, consumer.searchOffset(queue, 0));
        assertEquals(count, consumer.searchOffset(queue, Long.MAX_VALUE));
        assertEquals(0, consumer.searchOffset(queue(topic, 1), System.currentTimeMillis()));
    }
}
