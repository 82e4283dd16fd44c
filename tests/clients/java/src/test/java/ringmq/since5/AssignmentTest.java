package ringmq.since5;

import static org.apache.rocketmq.common.message.MessageRequestMode.POP;
import static org.apache.rocketmq.common.message.MessageRequestMode.PULL;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNull;
import static ringmq.harness.Admin.TIMEOUT_MILLIS;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Messages.numbered;
import static ringmq.harness.Messages.queue;
import static ringmq.harness.Waits.eventually;

import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueueAssignment;
import org.apache.rocketmq.common.message.MessageRequestMode;
import org.apache.rocketmq.remoting.protocol.heartbeat.MessageModel;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import ringmq.harness.PushConsumer;
import ringmq.harness.SharedBrokerTest;

/** Consumers that ask the broker which queues are theirs, and whether to pull or to pop them. */
class AssignmentTest extends SharedBrokerTest {
    @BeforeEach
    void createTopic() throws Exception {
        admin.createTopic(topic, 4);
    }

    @Test
    void membersDivideTheQueuesUntilTheGroupIsSetToPop() throws Exception {
        clients.rawConnection().join("first", group, topic);
        clients.rawConnection().join("second", group, topic);
        eventually(() -> assertEquals(Map.of(0, PULL, 1, PULL), assignment("first")));
        assertEquals(Map.of(2, PULL, 3, PULL), assignment("second"));

        setMode(POP);

        assertEquals(Map.of(Popper.ANY_QUEUE, POP), assignment("first"));
        assertEquals(Map.of(Popper.ANY_QUEUE, POP), assignment("second"));

        setMode(PULL);

        assertEquals(Map.of(2, PULL, 3, PULL), assignment("second"));
    }

    @Test
    void aPushConsumerPullsWhatItIsAssigned() throws Exception {
        admin.send(queue(topic, 3), numbered("m", 2));

        List<MessageExt> received = clients.start(assignee("*")).await(2);

        assertEquals(numbered("m", 2), bodies(received));
        assertNull(Popper.receipt(received.get(0)));
    }

    @Test
    @NeedsJsonHeaders
    void aPushConsumerPopsOnceItsGroupIsSetTo() throws Exception {
        setMode(POP);
        admin.sendTagged(queue(topic, 0), "red", "green");
        admin.sendTagged(queue(topic, 3), "blue");

        PushConsumer consumer = clients.start(assignee("red || blue"));

        List<MessageExt> received = consumer.await(2);
        assertEquals(Set.of("red", "blue"), Set.copyOf(bodies(received)));
        received.forEach(message -> assertNotNull(Popper.receipt(message)));
        admin.sendTagged(queue(topic, 1), "blue");
        assertEquals(1, consumer.await(3).get(2).getQueueId());
    }

    private DefaultMQPushConsumer assignee(String tags) throws MQClientException {
        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer(group);
        consumer.setClientRebalance(false);
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        consumer.subscribe(topic, tags);
        return consumer;
    }

    private void setMode(MessageRequestMode mode) throws Exception {
        admin.api().setMessageRequestMode(broker.address(), topic, group, mode, 0, TIMEOUT_MILLIS);
    }

    /** The mode of each queue id that the member is given. */
    private Map<Integer, MessageRequestMode> assignment(String clientId) throws Exception {
        Set<MessageQueueAssignment> given = admin.api()
            .queryAssignment(broker.address(), topic, group, clientId, "AVG", MessageModel.CLUSTERING, TIMEOUT_MILLIS);
        assertNotNull(given);
        return given.stream()
            .collect(Collectors.toMap(each -> each.getMessageQueue().getQueueId(), MessageQueueAssignment::getMode));
    }
}
