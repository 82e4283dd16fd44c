package ringmq;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.apache.rocketmq.client.producer.LocalTransactionState.COMMIT_MESSAGE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static ringmq.harness.Admin.READ_WRITE;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Messages.body;
import static ringmq.harness.Messages.deadLetterQueue;
import static ringmq.harness.Messages.message;
import static ringmq.harness.Messages.retryQueue;
import static ringmq.harness.Messages.with;
import static ringmq.harness.Waits.PATIENCE;
import static ringmq.harness.Waits.assertNotBefore;
import static ringmq.harness.Waits.within;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageAccessor;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import ringmq.harness.Codes;
import ringmq.harness.Half;
import ringmq.harness.PushConsumer;
import ringmq.harness.QuickBrokerTest;
import ringmq.harness.RawConnection;
import ringmq.harness.RingMqOnly;
import ringmq.harness.TopicShape;

/** What becomes of a message that its consumer fails on: retries, then the dead-letter queue. */
@SuppressWarnings("deprecation") // DefaultMQPullConsumer
class RetryTest extends QuickBrokerTest {
    private static final int FIRST_RETRY_LEVEL = 3;

    @BeforeEach
    void createTopics() throws Exception {
        admin.createTopic(topic, 1);
        admin.createRetryTopic(group);
    }

    @Test
    void retriesComeAfterGrowingDelaysAndHoldNothingUp() throws Exception {
        SendResult sent = admin.send(queue, order());
        admin.send(queue, List.of("next"));

        PushConsumer consumer = clients.start(consumer(),
            message -> body(message).equals("next") || message.getReconsumeTimes() == 3);

        assertEquals(List.of("order", "next", "order", "order", "order"), bodies(consumer.await(5)));
        List<PushConsumer.Delivery> tries =
            consumer.deliveries().stream().filter(delivery -> body(delivery.message()).equals("order")).toList();
        for (int retry = 1; retry <= 3; retry++) {
            MessageExt again = tries.get(retry).message();
            assertEquals(List.of(retry, topic), List.of(again.getReconsumeTimes(), again.getTopic()));
            assertIsTheOrder(sent, again);
            assertEquals(sent.getOffsetMsgId(), again.getProperty("ORIGIN_MESSAGE_ID"));
            assertNotBefore(tries.get(retry - 1).millis() + levelMillis(FIRST_RETRY_LEVEL + retry - 1),
                tries.get(retry).millis());
        }
        assertEquals(3, admin.maxOffset(retryQueue(group)));
        assertEquals(2, admin.maxOffset(queue));
    }

    @Test
    void aNewGroupFindsItsRetryTopicByItself() throws Exception {
        admin.send(queue, List.of("m"));
        DefaultMQPushConsumer client = consumer();
        client.setConsumerGroup(group + "-new");

        PushConsumer consumer = clients.start(client, message -> message.getReconsumeTimes() == 1);

        // At worst the client waits for a heartbeat, a route and a rebalance, each on its own timer.
        within(PATIENCE.multipliedBy(2)).untilAsserted(() -> assertEquals(List.of(0, 1), consumer.reconsumeTimes()));
    }

    @Test
    void afterItsLastRetryAMessageIsADeadLetter() throws Exception {
        SendResult sent = admin.send(queue, order());
        DefaultMQPushConsumer client = consumer();
        client.setMaxReconsumeTimes(1);

        PushConsumer consumer = clients.start(client, message -> false);

        MessageExt dead = admin.read(deadLetterQueue(group), 1).get(0);
        assertEquals(List.of(0, 1), consumer.reconsumeTimes());
        assertIsTheOrder(sent, dead);
        assertEquals(List.of("%DLQ%" + group, 2, sent.getOffsetMsgId()),
            List.of(dead.getTopic(), dead.getReconsumeTimes(), dead.getProperty("ORIGIN_MESSAGE_ID")));
        assertEquals(consumer.received().get(0).getBornTimestamp(), dead.getBornTimestamp());
        admin.awaitRoute(dead.getTopic(), new TopicShape(1, 1, READ_WRITE));
        assertEquals(List.of("order"), bodies(admin.findByKey(dead.getTopic(), "order-7")));
    }

    @Test
    void theSixteenthRetryIsTheLastByDefault() throws Exception {
        admin.send(retryQueue(group), retryCopy("m", 15, 16));

        PushConsumer consumer = clients.start(consumer(), message -> false);

        assertEquals(17, admin.read(deadLetterQueue(group), 1).get(0).getReconsumeTimes());
        assertEquals(List.of(15, 16), consumer.reconsumeTimes());
    }

    @Test
    void aSendBackMayChooseItsDelayOrGiveUp() throws Exception {
        admin.send(queue, List.of("later", "never"));
        DefaultMQPullConsumer consumer = clients.pullConsumer(group);
        List<MessageExt> messages = consumer.pull(queue, "*", 0, 2).getMsgFoundList();

        long sentBack = System.currentTimeMillis();
        consumer.sendMessageBack(messages.get(1), -1);
        consumer.sendMessageBack(messages.get(0), 5);

        assertEquals(List.of("later"), bodies(admin.read(retryQueue(group), 1)));
        assertNotBefore(sentBack + levelMillis(5), System.currentTimeMillis());
        assertEquals(List.of("never"), bodies(admin.read(deadLetterQueue(group), 1)));
    }

    @Test
    void anOrderlyConsumerRetriesInPlaceThenMovesOn() throws Exception {
        SendResult sent = admin.send(queue, order());
        admin.send(queue, List.of("next"));
        DefaultMQPushConsumer client = consumer();
        client.setMaxReconsumeTimes(2);
        client.setSuspendCurrentQueueTimeMillis(10);

        PushConsumer consumer = clients.startOrderly(client, message -> body(message).equals("next"));

        assertEquals(List.of("order", "order", "order", "next"), bodies(consumer.await(4)));
        assertEquals(List.of(0, 1, 2, 0), consumer.reconsumeTimes());
        MessageExt dead = admin.read(deadLetterQueue(group), 1).get(0);
        assertIsTheOrder(sent, dead);
        assertEquals(0, admin.maxOffset(retryQueue(group)));
    }

    /** The client falls back on such a send when its send-back fails. */
    @Test
    void aSendToTheRetryTopicIsARetryUntilItIsOverItsLimit() throws Exception {
        long sent = System.currentTimeMillis();
        admin.submit(retryQueue(group), with(retryCopy("over", 3, 2), "DELAY", 4));
        // 4.x clients were written for brokers that allow one try less.
        int last = System.getProperty("client.major").equals("4") ? 1 : 2;
        admin.submit(retryQueue(group), with(retryCopy("last", last, 2), "DELAY", 4));

        PushConsumer consumer = clients.start(consumer());

        MessageExt retried = consumer.await(1).get(0);
        assertEquals(List.of("last", topic, last),
            List.of(body(retried), retried.getTopic(), retried.getReconsumeTimes()));
        assertNotBefore(sent + levelMillis(4), consumer.deliveries().get(0).millis());
        MessageExt dead = admin.read(deadLetterQueue(group), 1).get(0);
        assertEquals(List.of("over", topic), List.of(body(dead), dead.getProperty("RETRY_TOPIC")));
    }

    @Test
    void aCommittedTransactionIsRetriedLikeAnyMessage() throws Exception {
        SendResult sent = clients.transactionProducer(group, topic).send(order(), COMMIT_MESSAGE);

        PushConsumer consumer = clients.start(consumer(), message -> message.getReconsumeTimes() == 1);

        assertIsTheOrder(sent, consumer.await(2).get(1));
        assertEquals(List.of(0, 1), consumer.reconsumeTimes());
    }

    @Test
    @RingMqOnly
    void aSendBackOfWhatNoConsumerWasGivenIsAnError() throws Exception {
        admin.send(queue, List.of("m"));
        long real = admin.read(queue, 1).get(0).getCommitLogOffset();
        long half = Half.send(clients, group, message(topic, "half")).logOffset();
        RawConnection connection = clients.rawConnection();

        for (long madeUp : List.of(real + 1, real + (1L << 40), -1L, half)) {
            assertNotEquals(Codes.SUCCESS, giveUpOn(connection, madeUp), "offset " + madeUp);
        }

        assertEquals(Codes.SUCCESS, giveUpOn(connection, real));
        assertEquals(List.of("m"), bodies(admin.read(deadLetterQueue(group), 1)));
    }

    private int giveUpOn(RawConnection connection, long logOffset) throws Exception {
        return connection.call(Codes.SEND_BACK, Map.of("offset", logOffset, "group", group, "delayLevel", -1,
            "originTopic", topic, "maxReconsumeTimes", 16)).getCode();
    }

    private DefaultMQPushConsumer consumer() throws MQClientException {
        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer(group);
        consumer.subscribe(topic, "*");
        return consumer;
    }

    private Message order() {
        Message order = new Message(topic, "paid", "order-7", 42, "order".getBytes(UTF_8), true);
        order.putUserProperty("città", "東京");
        return order;
    }

    private void assertIsTheOrder(SendResult sent, MessageExt copy) {
        assertEquals(Arrays.asList(sent.getMsgId(), topic, "order", "paid", "order-7", 42, "東京"),
            Arrays.asList(copy.getMsgId(), copy.getProperty("RETRY_TOPIC"), body(copy), copy.getTags(), copy.getKeys(),
                copy.getFlag(), copy.getUserProperty("città")));
    }

    /** The producer moves the two counts into the request's header. */
    private Message retryCopy(String body, int reconsumeTimes, int limit) {
        Message copy = with(message(retryQueue(group).getTopic(), body), "RETRY_TOPIC", topic);
        MessageAccessor.setReconsumeTime(copy, String.valueOf(reconsumeTimes));
        MessageAccessor.setMaxReconsumeTimes(copy, String.valueOf(limit));
        return copy;
    }
}
