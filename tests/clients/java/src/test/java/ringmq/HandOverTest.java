package ringmq;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.apache.rocketmq.client.producer.LocalTransactionState.COMMIT_MESSAGE;
import static org.apache.rocketmq.client.producer.SendStatus.SEND_OK;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static ringmq.harness.Admin.TIMEOUT_MILLIS;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Messages.body;
import static ringmq.harness.Messages.message;
import static ringmq.harness.Messages.numbered;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.utils.MessageUtil;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import ringmq.harness.PushConsumer;
import ringmq.harness.ReplicatedTest;
import ringmq.harness.RingMqOnly;

/** Clients that keep their route to the old master through `ringmq cluster hand-over`. */
@RingMqOnly
class HandOverTest extends ReplicatedTest {
    private static final int SENDS_AROUND = 20;

    @BeforeEach
    void start() throws Exception {
        startCluster(OLD_ROUTES, "--messageDelayLevel", "1s 1s 1s");
    }

    @Test
    void noSendFailsAndEachIsStoredOnce() throws Exception {
        List<String> sent = sendThroughAHandOver();

        assertEquals(sent, bodies(admin.read(queue, sent.size())));
    }

    @Test
    void anOrderlyConsumerKeepsItsOrderAndItsQueue() throws Exception {
        PushConsumer consumer = clients.orderlyConsumer(group, topic);
        admin.send(queue, List.of("first"));
        consumer.await(1);
        List<String> sent = new ArrayList<>(List.of("first"));

        sent.addAll(sendThroughAHandOver());
        consumer.renewLocks();
        admin.send(queue, List.of("last"));
        sent.add("last");

        assertEquals(sent, bodies(consumer.await(sent.size())));
    }

    /** The producer answers any check with "unknown", so only its commit can deliver the message. */
    @Test
    void aTransactionThatBeganBeforeIsCommittedAfter() throws Exception {
        clients.transactionProducer(group, topic).send(message(topic, "m"), () -> {
            nodes.handOver();
            return COMMIT_MESSAGE;
        });

        assertEquals(List.of("m"), bodies(admin.read(queue, 1)));
    }

    @Test
    void aFailedConsumeIsSentBackAndRetried() throws Exception {
        admin.createRetryTopic(group);
        DefaultMQPushConsumer client = new DefaultMQPushConsumer(group);
        client.subscribe(topic, "*");
        PushConsumer consumer = clients.start(client,
            message -> body(message).equals("before") || message.getReconsumeTimes() > 0);
        admin.send(queue, List.of("before"));
        consumer.await(1);

        nodes.handOver();
        admin.send(queue, List.of("fails"));

        assertEquals(List.of("before", "fails", "fails"), bodies(consumer.await(3)));
        assertEquals(List.of(0, 0, 1), consumer.reconsumeTimes());
        // A client whose send-back is refused sends a copy itself, which would be born anew.
        assertEquals(consumer.received().get(1).getBornTimestamp(), consumer.received().get(2).getBornTimestamp());
    }

    @Test
    void aReplyReachesRequestersWithTheOldRouteAndTheNew() throws Exception {
        DefaultMQProducer replies = clients.producer();
        DefaultMQPushConsumer responder = new DefaultMQPushConsumer(group);
        responder.subscribe(topic, "*");
        clients.start(responder, request -> assertDoesNotThrow(() -> replies.send(
            MessageUtil.createReplyMessage(request, ("re: " + body(request)).getBytes(UTF_8)))) != null);
        DefaultMQProducer early = requester();
        assertEquals("re: before", ask(early, "before"));

        nodes.handOver();

        assertEquals("re: old route", ask(early, "old route"));
        assertEquals("re: new route", ask(requester(), "new route"));
    }

    private DefaultMQProducer requester() throws Exception {
        DefaultMQProducer requester = clients.start(new DefaultMQProducer(group));
        clients.announce(requester, topic);
        return requester;
    }

    private String ask(DefaultMQProducer requester, String question) throws Exception {
        return body(requester.request(message(topic, question), TIMEOUT_MILLIS));
    }

    /** Sends before, during and after, and returns the bodies. A send to a given queue is never retried. */
    private List<String> sendThroughAHandOver() throws Exception {
        DefaultMQProducer producer = clients.producer();
        List<String> sent = new ArrayList<>();
        send(producer, numbered("before", SENDS_AROUND), sent);
        var handOver = CompletableFuture.runAsync(nodes::handOver, task -> new Thread(task).start());
        while (!handOver.isDone()) {
            send(producer, List.of("during" + sent.size()), sent);
        }
        handOver.join();
        send(producer, numbered("after", SENDS_AROUND), sent);
        return sent;
    }

    private void send(DefaultMQProducer producer, List<String> bodies, List<String> sent) throws Exception {
        for (String body : bodies) {
            assertEquals(SEND_OK, producer.send(message(topic, body), queue).getSendStatus());
            sent.add(body);
        }
    }
}
