package ringmq.since5;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static ringmq.harness.Admin.READ_WRITE;
import static ringmq.harness.Codes.assertRefused;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Messages.message;
import static ringmq.harness.Messages.with;
import static ringmq.harness.Waits.untilAfter;

import java.util.List;
import java.util.Map;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;
import org.junit.jupiter.api.Test;
import ringmq.harness.Codes;
import ringmq.harness.OwnBrokerTest;
import ringmq.harness.RingMqOnly;
import ringmq.harness.TopicShape;

/** Taking a timer's message back before it is due. */
class RecallTest extends OwnBrokerTest {
    @Test
    void aRecalledMessageIsNeverDelivered() throws Exception {
        start();
        DefaultMQProducer producer = clients.producer();
        long due = System.currentTimeMillis() + 5000;
        SendResult recalled = sendTimer("recalled", due);

        assertEquals(recalled.getMsgId(), producer.recallMessage(topic, recalled.getRecallHandle()));

        sendTimer("kept", due);
        sendTimer("last", due + 1000);
        assertEquals(List.of("kept", "last"), bodies(admin.read(queue, 2)));
    }

    @Test
    void aBadOrOverdueHandleIsRefused() throws Exception {
        start();
        String other = topic + "-other";
        admin.createTopic(other, 1);
        DefaultMQProducer producer = clients.producer();
        String pending = sendTimer("pending", System.currentTimeMillis() + 3_600_000).getRecallHandle();
        String overdue = admin.submit(queue, with(message(topic, "fired"), "TIMER_DELAY_MS", 1000)).getRecallHandle();
        untilAfter(admin.read(queue, 1).get(0).getStoreTimestamp() + 1);

        assertRefused(Codes.ILLEGAL_OPERATION, () -> producer.recallMessage(topic, overdue));
        assertRefused(Codes.ILLEGAL_OPERATION, () -> producer.recallMessage(other, pending));
        // The client would not send this one.
        assertEquals(Codes.ILLEGAL_OPERATION, clients.rawConnection().call(Codes.RECALL_MESSAGE,
            Map.of("producerGroup", group, "topic", topic, "recallHandle", "not a handle")).getCode());
        assertNull(admin.send(queue, message(topic, "no timer")).getRecallHandle());
    }

    @Test
    void recallCanBeTurnedOff() throws Exception {
        start("--recallMessageEnable", "false");
        String handle = sendTimer("m", System.currentTimeMillis() + 3_600_000).getRecallHandle();
        DefaultMQProducer producer = clients.producer();

        assertRefused(Codes.NO_PERMISSION, () -> producer.recallMessage(topic, handle));
    }

    @Test
    @RingMqOnly
    void aHandleAndARecallBothOutliveAKill() throws Exception {
        start();
        DefaultMQProducer producer = clients.producer();
        long due = System.currentTimeMillis() + 5000;
        producer.recallMessage(topic, sendTimer("recalled", due).getRecallHandle());
        SendResult distant = sendTimer("distant", due + 3_600_000);
        sendTimer("kept", due + 1);

        broker.kill();
        broker.start();

        admin.awaitRoute(topic, new TopicShape(1, 1, READ_WRITE));
        assertEquals(List.of("kept"), bodies(admin.read(queue, 1)));
        assertEquals(distant.getMsgId(), producer.recallMessage(topic, distant.getRecallHandle()));
    }

    private void start(String... settings) throws Exception {
        startBroker(settings);
        admin.createTopic(topic, 1);
    }

    private SendResult sendTimer(String body, long due) throws Exception {
        Message message = message(topic, body);
        message.setDeliverTimeMs(due);
        return admin.submit(queue, message);
    }
}
