package ringmq;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static ringmq.harness.Admin.READ_WRITE;
import static ringmq.harness.Admin.TIMEOUT_MILLIS;
import static ringmq.harness.Codes.assertRefused;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Messages.message;
import static ringmq.harness.Messages.queue;

import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.constant.PermName;
import org.junit.jupiter.api.Test;
import ringmq.harness.Broker;
import ringmq.harness.Codes;
import ringmq.harness.RingMqOnly;
import ringmq.harness.SharedBrokerTest;
import ringmq.harness.TopicShape;

class TopicTest extends SharedBrokerTest {
    @Test
    void aRouteNamesTheBrokerAndItsQueues() throws Exception {
        admin.configureTopic(topic, new TopicShape(5, 3, READ_WRITE));

        var route = admin.api().getTopicRouteInfoFromNameServer(topic, TIMEOUT_MILLIS);

        assertEquals(1, route.getBrokerDatas().size());
        assertEquals(Broker.CLUSTER, route.getBrokerDatas().get(0).getCluster());
        assertEquals(Broker.NAME, route.getBrokerDatas().get(0).getBrokerName());
        assertEquals(Map.of(0L, broker.address()), route.getBrokerDatas().get(0).getBrokerAddrs());
        assertEquals(Broker.NAME, route.getQueueDatas().get(0).getBrokerName());
        assertNull(route.getOrderTopicConf());
        assertEquals(List.of(queue(topic, 0), queue(topic, 1), queue(topic, 2)),
            clients.producer().fetchPublishMessageQueues(topic));
    }

    @Test
    void anUnknownTopicHasNoRoute() {
        assertRefused(Codes.NO_TOPIC, () -> admin.route(topic));
    }

    @Test
    void anUnknownTopicHasNoRouteForAProducerThatKeepsAsking() throws Exception {
        DefaultMQProducer producer = clients.producer();
        producer.send(message(topic + "-other", "first"));

        IntStream.range(0, 4).forEach(i -> assertHasNoRoute(producer));
        IntStream.range(0, 4).parallel().forEach(i -> assertHasNoRoute(producer));
    }

    @Test
    void anUnknownTopicHasNoRouteForAConsumerOfAnother() throws Exception {
        admin.createTopic(topic + "-other", 1);

        assertHasNoRoute(clients.producerBeside(clients.pushConsumer(group, topic + "-other", "*")));
    }

    @Test
    @RingMqOnly
    void anUnknownTopicHasNoRouteForAToolThatHasLookedAtItsConsumers() throws Exception {
        clients.pushConsumer(group, topic, "*");
        DefaultMQProducer tool = clients.producer();

        tool.fetchPublishMessageQueues("%RETRY%" + group);

        assertHasNoRoute(tool);
    }

    @Test
    void aFirstSendCreatesItsTopicWithFourQueues() throws Exception {
        SendResult sent = clients.producer().send(message(topic, "first"));

        admin.awaitRoute(topic, new TopicShape(4, 4, READ_WRITE));
        assertEquals(List.of("first"), bodies(admin.read(sent.getMessageQueue(), 1)));
    }

    @Test
    void anAutoCreatedTopicHasNoMoreQueuesThanTheTemplate() throws Exception {
        DefaultMQProducer producer = clients.producer();
        producer.setDefaultTopicQueueNums(64);

        producer.send(message(topic, "first"));

        assertEquals(new TopicShape(8, 8, READ_WRITE | PermName.PERM_INHERIT), admin.route("TBW102"));
        admin.awaitRoute(topic, new TopicShape(8, 8, READ_WRITE));
    }

    @Test
    void aTopicGrowsWithoutLosingMessages() throws Exception {
        admin.createTopic(topic, 1);
        admin.send(queue, List.of("before"));

        admin.createTopic(topic, 6);
        admin.send(queue, List.of("after"));
        admin.send(queue(topic, 5), List.of("in a new queue"));

        assertEquals(List.of("before", "after"), bodies(admin.read(queue, 2)));
        assertEquals(List.of("in a new queue"), bodies(admin.read(queue(topic, 5), 1)));
    }

    @Test
    void aWriteOnlyTopicRefusesPullsUntilItIsOpened() throws Exception {
        admin.configureTopic(topic, new TopicShape(1, 1, PermName.PERM_WRITE));
        admin.send(queue, List.of("kept"));

        assertRefused(Codes.NO_PERMISSION, () -> admin.readAll(queue));

        admin.createTopic(topic, 1);
        assertEquals(List.of("kept"), bodies(admin.read(queue, 1)));
    }

    @Test
    void aReadOnlyTopicOffersProducersNoQueuesButIsStillRead() throws Exception {
        admin.createTopic(topic, 1);
        admin.send(queue, List.of("kept"));

        admin.configureTopic(topic, new TopicShape(1, 1, PermName.PERM_READ));

        DefaultMQProducer producer = clients.producer();
        assertThrows(MQClientException.class, () -> producer.fetchPublishMessageQueues(topic));
        assertEquals(List.of("kept"), bodies(admin.read(queue, 1)));
    }

    @Test
    void aTopicWithABadNameIsNotCreated() {
        String badName = topic + " has spaces";

        assertRefused(Codes.BAD_PARAMETER, () -> admin.createTopic(badName, 1));
        assertRefused(Codes.NO_TOPIC, () -> admin.route(badName));
    }

    @Test
    @RingMqOnly
    void aRetryTopicIsRoutedBeforeItsGroupExists() throws Exception {
        assertEquals(new TopicShape(1, 1, READ_WRITE), admin.route("%RETRY%" + group));
    }

    private void assertHasNoRoute(DefaultMQProducer asker) {
        assertRefused(Codes.NO_TOPIC, () -> asker.fetchPublishMessageQueues(topic));
    }
}
