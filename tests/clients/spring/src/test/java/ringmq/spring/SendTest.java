package ringmq.spring;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import org.apache.rocketmq.client.producer.SendCallback;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.spring.annotation.RocketMQMessageListener;
import org.apache.rocketmq.spring.core.RocketMQLocalRequestCallback;
import org.apache.rocketmq.spring.core.RocketMQReplyListener;
import org.apache.rocketmq.spring.support.RocketMQHeaders;
import org.junit.jupiter.api.Test;
import org.springframework.messaging.support.MessageBuilder;

/** The ways in which RocketMQTemplate sends. */
class SendTest extends ApplicationTest {
    @Test
    void aSyncSendKeepsEveryField() {
        SendResult sent = template.syncSend(topic + ":red", MessageBuilder.withPayload(Map.of("total", 7))
            .setHeader(RocketMQHeaders.KEYS, "k").setHeader("city", "杭州").build());

        Inbox.Delivery delivery = listen(Plain.class).await(1).get(0);

        MessageExt got = delivery.message();
        assertEquals(List.of("{\"total\":7}", "red", "k", "杭州", sent.getMsgId()),
            List.of(delivery.body(), got.getTags(), got.getKeys(), got.getProperty("city"), got.getMsgId()));
    }

    @Test
    void anAsyncSendGetsItsOffset() throws Exception {
        send("first");
        CompletableFuture<SendResult> sent = new CompletableFuture<>();

        template.asyncSend(topic, "second", new SendCallback() {
            @Override
            public void onSuccess(SendResult result) {
                sent.complete(result);
            }

            @Override
            public void onException(Throwable failure) {
                sent.completeExceptionally(failure);
            }
        });

        assertEquals(1, sent.get().getQueueOffset());
        assertEquals(List.of("first", "second"), listen(Plain.class).sortedBodies(2));
    }

    @Test
    void oneWaySendsArrive() {
        numbered("m", 5).forEach(body -> template.sendOneWay(topic, body));

        assertEquals(numbered("m", 5), listen(Plain.class).sortedBodies(5));
    }

    @Test
    void aBatchTakesConsecutiveOffsets() {
        template.syncSend(topic, List.of(message("a"), message("b"), message("c")));

        assertEquals(Map.of(0L, "a", 1L, "b", 2L, "c"), listen(Plain.class).await(3).stream()
            .collect(Collectors.toMap(delivery -> delivery.message().getQueueOffset(), Inbox.Delivery::body)));
    }

    @Test
    void aDelayedMessageWaitsForItsLevel() {
        Inbox inbox = listen(Plain.class);
        long due = System.currentTimeMillis() + Broker.LEVEL_TWO_DELAY.toMillis();

        template.syncSend(topic, message("later"), PATIENCE_MILLIS, 2);

        assertTrue(inbox.await(1).get(0).atMillis() >= due, "delivered early");
    }

    @Test
    void aTimedMessageWaitsForItsTime() {
        Inbox inbox = listen(Plain.class);
        long due = (System.currentTimeMillis() / 1000 + 5) * 1000;

        template.syncSendDeliverTimeMills(topic, "later", due);

        // RocketMQ's timers turn once a second, and may fire one turn early.
        long slack = Broker.IS_PEER ? 1000 : 0;
        assertTrue(inbox.await(1).get(0).atMillis() >= due - slack, "delivered early");
    }

    @RocketMQMessageListener(topic = TOPIC, consumerGroup = GROUP)
    static class Responder implements RocketMQReplyListener<String, String> {
        @Override
        public String onMessage(String request) {
            return "re: " + request;
        }
    }

    @Test
    void aRequestGetsItsReply() throws Exception {
        listen(Responder.class);
        CompletableFuture<String> reply = new CompletableFuture<>();

        // In the starter's client, 5.3.2, every other form of request stops waiting once it is sent.
        template.sendAndReceive(topic, "ping", new RocketMQLocalRequestCallback<String>() {
            @Override
            public void onSuccess(String body) {
                reply.complete(body);
            }

            @Override
            public void onException(Throwable failure) {
                reply.completeExceptionally(failure);
            }
        }, "hash key", PATIENCE_MILLIS);

        assertEquals("re: ping", reply.get());
    }

    @RocketMQMessageListener(topic = TOPIC, consumerGroup = GROUP, enableMsgTrace = true)
    static class Traced extends Inbox {
    }

    @Test
    @SuppressWarnings("deprecation")
    void aTraceIsFoundByTheMessageId() {
        listen(Traced.class);

        String id = template(Application.class, "rocketmq.producer.enable-msg-trace=true")
            .syncSend(topic, "traced").getMsgId();

        patiently().ignoreExceptions().untilAsserted(() -> {
            String traces = template.getProducer().queryMessage("RMQ_SYS_TRACE_TOPIC", id, 32, 0, Long.MAX_VALUE)
                .getMessageList().stream().map(trace -> new String(trace.getBody(), StandardCharsets.UTF_8))
                .collect(Collectors.joining());
            assertTrue(List.of("Pub\1", "SubBefore\1", "SubAfter\1").stream().allMatch(traces::contains), traces);
        });
    }
}
