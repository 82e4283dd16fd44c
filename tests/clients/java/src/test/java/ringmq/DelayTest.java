package ringmq;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Messages.body;
import static ringmq.harness.Messages.delayed;
import static ringmq.harness.Messages.message;
import static ringmq.harness.Messages.numbered;
import static ringmq.harness.Messages.queue;
import static ringmq.harness.Messages.tagged;
import static ringmq.harness.Messages.with;
import static ringmq.harness.Waits.assertNotBefore;

import java.util.List;
import java.util.stream.Stream;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageBatch;
import org.apache.rocketmq.common.message.MessageDecoder;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import ringmq.harness.Codes;
import ringmq.harness.PushConsumer;
import ringmq.harness.QuickBrokerTest;
import ringmq.harness.RawConnection;
import ringmq.harness.RingMqOnly;

/** Delay levels, as messageDelayLevel sets them. */
class DelayTest extends QuickBrokerTest {
    @BeforeEach
    void createTopic() throws Exception {
        admin.createTopic(topic, 2);
    }

    @Test
    void eachLevelWaitsItsOwnTime() throws Exception {
        PushConsumer consumer = clients.pushConsumer(group, topic, "*");
        admin.send(queue, delayed(topic, "0", 0));
        consumer.await(1);

        long sent = System.currentTimeMillis();
        for (int level : List.of(5, 4, 1)) {
            admin.submit(queue, delayed(topic, String.valueOf(level), level));
        }

        assertEquals(List.of("0", "1", "4", "5"), bodies(consumer.await(4)).stream().sorted().toList());
        for (PushConsumer.Delivery delivery : consumer.deliveries().subList(1, 4)) {
            assertNotBefore(sent + levelMillis(Integer.parseInt(body(delivery.message()))), delivery.millis());
        }
    }

    @Test
    void aLevelKeepsTheOrderOfItsSends() throws Exception {
        List<String> sent = numbered("m", 100);
        for (String body : sent) {
            admin.submit(queue, delayed(topic, body, 1));
        }

        assertEquals(sent, bodies(admin.read(queue, sent.size())));
    }

    @Test
    void aLevelAboveTheLastIsTheLast() throws Exception {
        long sent = System.currentTimeMillis();
        admin.submit(queue, delayed(topic, "m", 99));

        MessageExt delivered = admin.read(queue, 1).get(0);

        assertNotBefore(sent + levelMillis(LEVEL_SECONDS.size()), System.currentTimeMillis());
        assertEquals(LEVEL_SECONDS.size(), delivered.getDelayTimeLevel());
    }

    @Test
    void aDelayedMessageReachesItsQueueWithItsFields() throws Exception {
        MessageQueue second = queue(topic, 1);
        Message message = new Message(topic, "paid", "order-7", 42, "m".getBytes(UTF_8), true);
        message.putUserProperty("città", "東京");
        message.setDelayTimeLevel(1);

        SendResult result = admin.submit(second, message);

        MessageExt delivered = admin.read(second, 1).get(0);
        assertEquals(second, result.getMessageQueue());
        assertEquals(List.of(topic, result.getMsgId(), "m", "paid", "order-7", 42, "東京", 0), List.of(
            delivered.getTopic(), delivered.getMsgId(), body(delivered), delivered.getTags(), delivered.getKeys(),
            delivered.getFlag(), delivered.getUserProperty("città"), delivered.getReconsumeTimes()));
        assertEquals(List.of("1", topic, "1"),
            Stream.of("DELAY", "REAL_TOPIC", "REAL_QID").map(delivered::getProperty).toList());
        assertNotBefore(delivered.getBornTimestamp() + levelMillis(1), delivered.getStoreTimestamp());
        assertEquals(0, admin.maxOffset(queue));
    }

    @Test
    void aDelayedMessageIsFilteredByItsTag() throws Exception {
        for (String tag : List.of("red", "green")) {
            admin.submit(queue, with(tagged(topic, tag), "DELAY", 1));
        }

        assertEquals(List.of("green"), bodies(clients.pushConsumer(group, topic, "green").await(1)));
    }

    @ParameterizedTest
    @ValueSource(strings = {"DELAY", "TIMER_DELAY_SEC"})
    @RingMqOnly
    void aBatchThatAsksForADelayIsRefused(String property) throws Exception {
        Message inAMember = batch(message(topic, "now"), with(message(topic, "later"), property, 1));
        Message inTheHeader = with(batch(message(topic, "later")), property, 1);
        RawConnection connection = clients.rawConnection();

        assertEquals(Codes.MESSAGE_ILLEGAL, connection.send(group, 0, inAMember).getCode());
        assertEquals(Codes.MESSAGE_ILLEGAL, connection.send(group, 0, inTheHeader).getCode());

        assertEquals(Codes.SUCCESS, connection.send(group, 0, batch(message(topic, "plain"))).getCode());
        assertEquals(List.of("plain"), bodies(admin.read(queue, 1)));
    }

    @ParameterizedTest
    @ValueSource(strings = {"DELAY", "TIMER_DELAY_SEC"})
    @RingMqOnly
    void aTransactionThatAsksForADelayIsRefused(String property) throws Exception {
        Message half = with(with(message(topic, "half"), "TRAN_MSG", true), "PGROUP", group);

        RemotingCommand response = clients.rawConnection().send(group, 0, with(half, property, 1));

        assertEquals(Codes.MESSAGE_ILLEGAL, response.getCode());
        assertEquals(0, admin.maxOffset(queue));
    }

    /** The client checks the members as it makes a batch, so the real ones are encoded apart. */
    private Message batch(Message... members) {
        MessageBatch batch = MessageBatch.generateFromList(List.of(message(topic, "stand-in")));
        batch.setBody(MessageDecoder.encodeMessages(List.of(members)));
        return batch;
    }
}
