package ringmq;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static ringmq.harness.Admin.TIMEOUT_MILLIS;
import static ringmq.harness.Codes.assertRefused;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Messages.body;
import static ringmq.harness.Messages.message;
import static ringmq.harness.Messages.numbered;
import static ringmq.harness.Messages.queue;
import static ringmq.harness.Waits.PATIENCE;
import static ringmq.harness.Waits.eventually;
import static ringmq.harness.Waits.within;

import java.text.SimpleDateFormat;
import java.util.Date;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import ringmq.harness.Admin;
import ringmq.harness.Codes;
import ringmq.harness.PushConsumer;
import ringmq.harness.RawConnection;
import ringmq.harness.RingMqOnly;
import ringmq.harness.SharedBrokerTest;

/** Broadcasting, where a new group starts, namespaces, settings and connections. */
@SuppressWarnings("deprecation") // DefaultMQPullConsumer, and namespaces as a prefix
class GroupTest extends SharedBrokerTest {
    @BeforeEach
    void createTopic() throws Exception {
        admin.createTopic(topic, 1);
    }

    @Test
    void everyBroadcastingMemberGetsEveryMessage() throws Exception {
        admin.send(queue, numbered("m", 3));

        List<PushConsumer> members = List.of(
            clients.broadcastConsumer(group, topic), clients.broadcastConsumer(group, topic));

        members.forEach(member -> assertEquals(numbered("m", 3), bodies(member.await(3))));
    }

    @Test
    @RingMqOnly
    void aNewGroupStartsAtItsTimestampEvenOnAYoungTopic() throws Exception {
        admin.send(queue, List.of("before"));
        // The client's timestamp counts whole seconds.
        long start = (admin.read(queue, 1).get(0).getStoreTimestamp() / 1000 + 1) * 1000;
        within(PATIENCE).until(() -> System.currentTimeMillis() > start);
        admin.send(queue, List.of("after"));
        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer(group);
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_TIMESTAMP);
        consumer.setConsumeTimestamp(new SimpleDateFormat("yyyyMMddHHmmss").format(new Date(start)));
        consumer.subscribe(topic, "*");

        assertEquals(List.of("after"), bodies(clients.start(consumer).await(1)));
    }

    @Test
    @RingMqOnly
    void aGroupStartsAtTheFirstMessageOfAnAddedQueue() throws Exception {
        Admin.commit(clients.pullConsumer(group), queue, 0);

        admin.createTopic(topic, 2);
        admin.send(queue(topic, 1), numbered("m", 2));

        RemotingCommand stored = clients.rawConnection().call(Codes.QUERY_CONSUMER_OFFSET,
            Map.of("consumerGroup", group, "topic", topic, "queueId", 1, "setZeroIfNotFound", false));
        assertEquals("0", stored.getExtFields().get("offset"));
    }

    @Test
    void namespacesKeepTopicsOfOneNameApart() throws Exception {
        for (String namespace : List.of("east", "west")) {
            admin.createTopic(namespace + "%" + topic, 1);
            DefaultMQProducer producer = new DefaultMQProducer(group);
            producer.setNamespace(namespace);
            clients.start(producer).send(message(topic, namespace));
        }
        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer(group);
        consumer.setNamespace("west");
        consumer.subscribe(topic, "*");

        MessageExt received = clients.start(consumer).await(1).get(0);

        assertEquals(List.of("west", topic), List.of(body(received), received.getTopic()));
        assertEquals(0, admin.maxOffset(queue));
    }

    @Test
    void aGroupThatMayNotConsumeIsRefusedUntilItMay() throws Exception {
        admin.send(queue, List.of("m"));
        DefaultMQPullConsumer consumer = clients.pullConsumer(group);

        configure(false);
        assertRefused(Codes.NO_PERMISSION, () -> consumer.pull(queue, "*", 0, 1));
        var stored = admin.api().getAllSubscriptionGroup(broker.address(), TIMEOUT_MILLIS)
            .getSubscriptionGroupTable().get(group);
        assertEquals(List.of(false, 3), List.of(stored.isConsumeEnable(), stored.getRetryMaxTimes()));

        configure(true);
        assertEquals(List.of("m"), bodies(consumer.pull(queue, "*", 0, 1).getMsgFoundList()));
    }

    @Test
    void aGroupsConnectionsAndSubscriptionsCanBeLookedUp() throws Exception {
        assertRefused(Codes.CONSUMER_OFFLINE,
            () -> admin.api().getConsumerConnectionList(broker.address(), group, TIMEOUT_MILLIS));
        PushConsumer consumer = clients.pushConsumer(group, topic, "paid || shipped");
        eventually(() -> assertEquals(Set.of(consumer.clientId()), admin.members(group)));

        var found = admin.api().getConsumerConnectionList(broker.address(), group, TIMEOUT_MILLIS);

        var connection = found.getConnectionSet().iterator().next();
        assertEquals(List.of(consumer.clientId(), "JAVA", "CLUSTERING", "CONSUME_PASSIVELY"), List.of(
            connection.getClientId(), connection.getLanguage().name(), found.getMessageModel().name(),
            found.getConsumeType().name()));
        assertTrue(connection.getClientAddr().startsWith("127.0.0.1:"), connection.getClientAddr());
        assertEquals(Set.of("paid", "shipped"), found.getSubscriptionTable().get(topic).getTagsSet());
    }

    @Test
    void aProducerIsListedFromItsHeartbeatUntilItLeaves() throws Exception {
        RawConnection producer = clients.rawConnection();
        producer.call(Codes.HEART_BEAT, Map.of(),
            "{\"clientID\":\"p\",\"producerDataSet\":[{\"groupName\":\"" + group + "\"}]}");

        var found = admin.api().getProducerConnectionList(broker.address(), group, TIMEOUT_MILLIS);
        assertEquals("p", found.getConnectionSet().iterator().next().getClientId());

        producer.call(Codes.UNREGISTER_CLIENT, Map.of("clientID", "p", "producerGroup", group));
        assertRefused(Codes.SYSTEM_ERROR,
            () -> admin.api().getProducerConnectionList(broker.address(), group, TIMEOUT_MILLIS));
    }

    private void configure(boolean mayConsume) throws Exception {
        String config = "{\"groupName\":\"%s\",\"consumeEnable\":%s,\"retryMaxTimes\":3}".formatted(group, mayConsume);
        assertEquals(Codes.SUCCESS, clients.rawConnection().call(Codes.SET_GROUP, Map.of(), config).getCode());
    }
}
