package ringmq;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static ringmq.harness.Admin.TIMEOUT_MILLIS;
import static ringmq.harness.Codes.assertRefused;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Messages.body;
import static ringmq.harness.Messages.message;
import static ringmq.harness.Messages.numbered;
import static ringmq.harness.Messages.offsetId;
import static ringmq.harness.Messages.queue;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendCallback;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import ringmq.harness.Codes;
import ringmq.harness.SharedBrokerTest;

class SendTest extends SharedBrokerTest {
    private DefaultMQProducer producer;

    @BeforeEach
    void createTopicAndProducer() throws Exception {
        admin.createTopic(topic, 4);
        producer = clients.producer();
    }

    @Test
    void syncSendsTakeConsecutiveOffsetsInEachQueue() throws Exception {
        Map<MessageQueue, List<String>> sent = new HashMap<>();
        for (String body : numbered("m", 40)) {
            SendResult result = producer.send(message(topic, body));
            List<String> inQueue = sent.computeIfAbsent(result.getMessageQueue(), unused -> new ArrayList<>());
            assertEquals(SendStatus.SEND_OK, result.getSendStatus());
            assertEquals(inQueue.size(), result.getQueueOffset());
            inQueue.add(body);
        }

        assertEquals(4, sent.size());
        for (var inQueue : sent.entrySet()) {
            assertEquals(inQueue.getValue(), bodies(admin.read(inQueue.getKey(), inQueue.getValue().size())));
        }
    }

    @Test
    void eachAsyncSendIsToldWhereItsOwnMessageWent() throws Exception {
        Map<String, CompletableFuture<SendResult>> results = new HashMap<>();
        for (String body : numbered("m", 300)) {
            results.put(body, sendAsync(message(topic, body)));
        }

        for (MessageExt stored : admin.read(queue, 300)) {
            SendResult result = results.remove(body(stored)).get(TIMEOUT_MILLIS, MILLISECONDS);
            assertEquals(SendStatus.SEND_OK, result.getSendStatus());
            assertEquals(stored.getQueueOffset(), result.getQueueOffset());
            assertEquals(offsetId(stored), result.getOffsetMsgId());
        }
    }

    @Test
    void oneWaySendsAreStored() throws Exception {
        List<String> sent = numbered("m", 50);
        for (String body : sent) {
            producer.sendOneway(message(topic, body), queue);
        }

        // RocketMQ hands one connection's requests to several threads, so it promises no order here.
        assertEquals(Set.copyOf(sent), Set.copyOf(bodies(admin.read(queue, 50))));
    }

    @Test
    void aSendThatDoesNotWaitForTheDiskIsStored() throws Exception {
        Message hasty = message(topic, "hasty");
        hasty.setWaitStoreMsgOK(false);

        assertEquals(SendStatus.SEND_OK, producer.send(hasty, queue).getSendStatus());

        assertEquals(List.of("hasty"), bodies(admin.read(queue, 1)));
    }

    @Test
    void theVipPortTakesSends() throws Exception {
        DefaultMQProducer vip = new DefaultMQProducer("vip");
        vip.setVipChannelEnabled(true);

        clients.start(vip).send(message(topic, "important"), queue);

        MessageExt stored = admin.read(queue, 1).get(0);
        assertEquals("important", body(stored));
        assertEquals(broker.socketAddress(), stored.getStoreHost());
    }

    @Test
    void aSendToAQueueThatDoesNotExistIsRefused() {
        assertRefused(Codes.BAD_PARAMETER, () -> producer.send(message(topic, "lost"), queue(topic, 4)));
    }

    private CompletableFuture<SendResult> sendAsync(Message message) throws Exception {
        CompletableFuture<SendResult> result = new CompletableFuture<>();
        producer.send(message, queue, new SendCallback() {
            @Override
            public void onSuccess(SendResult sent) {
                result.complete(sent);
            }

            @Override
            public void onException(Throwable failure) {
                result.completeExceptionally(failure);
            }
        });
        return result;
    }
}
