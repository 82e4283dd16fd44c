package ringmq;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Messages.message;
import static ringmq.harness.Messages.queue;
import static ringmq.harness.Waits.PATIENCE;
import static ringmq.harness.Waits.eventually;
import static ringmq.harness.Waits.within;

import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.function.Supplier;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledIfSystemProperty;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import ringmq.harness.Clients;
import ringmq.harness.LitePullConsumer;
import ringmq.harness.PushConsumer;
import ringmq.harness.RingMqOnly;
import ringmq.harness.SharedBrokerTest;

/** A consumer that starts before its topic exists gets the first message within 3 s of the send. */
@RingMqOnly
class EarlyConsumerTest extends SharedBrokerTest {
    private static final Duration PROMISE = Duration.ofSeconds(3);
    /** Outlasts the heartbeat that a client sends 1 s after its start, which could hide a missing prompt. */
    private static final Duration SETTLING_TIME = Duration.ofSeconds(2);

    enum Creation { BY_THE_SEND, BY_AN_ADMIN }

    private DefaultMQProducer producer;

    @BeforeEach
    void startProducer() throws Exception {
        producer = clients.producer();
    }

    @ParameterizedTest
    @EnumSource
    void aPushConsumerThatHasJustStartedIsQuick(Creation creation) throws Exception {
        PushConsumer consumer = clients.pushConsumer(group, topic, "*");

        assertFirstMessageIsQuick(creation, () -> consumer.await(1));
    }

    @ParameterizedTest
    @EnumSource
    void anIdlePushConsumerIsQuick(Creation creation) throws Exception {
        PushConsumer consumer = clients.pushConsumer(group, topic, "*");
        letSettle(consumer::received);

        assertFirstMessageIsQuick(creation, () -> consumer.await(1));
    }

    @ParameterizedTest
    @EnumSource
    void anIdleLitePullConsumerIsQuick(Creation creation) throws Exception {
        LitePullConsumer consumer = clients.liteSubscriber(group, topic, "*");
        if (System.getProperty("client.major").equals("4")) {
            // This client sends heartbeats only on its timer, and on busy cores may skip the first.
            eventually(() -> assertEquals(Set.of(consumer.client().buildMQClientId()), admin.members(group)));
        }
        letSettle(() -> consumer.client().poll(0));

        assertFirstMessageIsQuick(creation, () -> consumer.poll(1));
    }

    @ParameterizedTest
    @EnumSource
    @DisabledIfSystemProperty(named = "client.major", matches = "4", disabledReason = "it gets no placeholder")
    void aBroadcastingConsumerIsQuick(Creation creation) throws Exception {
        DefaultMQPushConsumer client = Clients.broadcaster(group);
        client.subscribe(topic, "*");
        PushConsumer consumer = clients.start(client);
        eventually(() -> assertEquals(Set.of(consumer.clientId()), admin.members(group)));
        letSettle(consumer::received);

        assertFirstMessageIsQuick(creation, () -> consumer.await(1));
    }

    @ParameterizedTest
    @EnumSource
    @EnabledIfSystemProperty(named = "client.major", matches = "4", disabledReason = "it is quick from its start")
    @SuppressWarnings("deprecation") // the only view of the consumer's route
    void anOldBroadcastingConsumerIsQuickOnceItHasPolled(Creation creation) throws Exception {
        DefaultMQPushConsumer client = Clients.broadcaster(group);
        // Shorter than the default 30 s, but too long for the next poll to explain the delivery.
        client.setPollNameServerInterval(10_000);
        client.subscribe(topic, "*");
        PushConsumer consumer = clients.start(client);
        within(PATIENCE).until(() ->
            client.getDefaultMQPushConsumerImpl().getRebalanceImpl().getTopicSubscribeInfoTable().containsKey(topic));

        assertFirstMessageIsQuick(creation, () -> consumer.await(1));
    }

    @Test
    void aProducerThatSharesTheWaitingConsumersConnectionsStillCreatesTheTopic() throws Exception {
        PushConsumer consumer = clients.pushConsumer(group, topic, "*");
        letSettle(consumer::received);
        producer = clients.producerBeside(consumer);

        assertFirstMessageIsQuick(Creation.BY_THE_SEND, () -> consumer.await(1));
    }

    @Test
    @SuppressWarnings("deprecation") // maxOffset
    void aBroadcastingConsumerMissesNothingIfItIsOlderThanTheTopicAndOtherwiseStartsAtTheEnd() throws Exception {
        // Without a placeholder, a 5.x client sends no heartbeat until one of its topics has a route.
        admin.createTopic(group, 1);
        PushConsumer early = broadcastConsumer();
        eventually(() -> assertEquals(Set.of(early.clientId()), admin.members(group)));

        MessageQueue used = producer.send(message(topic, "first")).getMessageQueue();
        assertEquals(List.of("first"), bodies(early.await(1)));

        PushConsumer late = broadcastConsumer();
        eventually(() -> assertTrue(late.ownedQueueIds(topic).contains(used.getQueueId())));
        producer.send(message(topic, "second"), used);
        assertEquals(List.of("second"), bodies(late.await(1)));
        assertEquals(List.of("first", "second"), bodies(early.await(2)));
        assertEquals(2, clients.producerBeside(early).maxOffset(used));
    }

    private PushConsumer broadcastConsumer() throws Exception {
        DefaultMQPushConsumer consumer = Clients.broadcaster(group);
        // Nothing but its own poll makes a 4.x client ask for a route.
        consumer.setPollNameServerInterval(1000);
        consumer.subscribe(topic, "*");
        consumer.subscribe(group, "*");
        return clients.start(consumer);
    }

    private static void letSettle(Supplier<List<MessageExt>> received) {
        within(PATIENCE).during(SETTLING_TIME).until(() -> received.get().isEmpty());
    }

    private void assertFirstMessageIsQuick(Creation creation, Supplier<List<MessageExt>> receive) throws Exception {
        Message first = message(topic, "first");
        if (creation == Creation.BY_AN_ADMIN) {
            // The last of many queues, which a route guessed before the topic existed would miss.
            admin.createTopic(topic, 16);
            producer.send(first, queue(topic, 15));
        } else {
            producer.send(first);
        }
        long sentAt = System.nanoTime();

        List<MessageExt> received = receive.get();

        Duration waited = Duration.ofNanos(System.nanoTime() - sentAt);
        assertEquals(List.of("first"), bodies(received));
        assertTrue(waited.compareTo(PROMISE) <= 0, "waited " + waited.toMillis() + " ms");
    }
}
