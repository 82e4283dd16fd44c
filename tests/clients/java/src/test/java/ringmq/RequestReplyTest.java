package ringmq;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static ringmq.harness.Admin.TIMEOUT_MILLIS;
import static ringmq.harness.Codes.assertRefused;
import static ringmq.harness.Messages.body;
import static ringmq.harness.Messages.message;
import static ringmq.harness.Messages.numbered;
import static ringmq.harness.Messages.with;
import static ringmq.harness.Waits.eventually;

import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.RequestCallback;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.client.utils.MessageUtil;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageDecoder;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import ringmq.harness.Codes;
import ringmq.harness.RawConnection;
import ringmq.harness.SharedBrokerTest;

class RequestReplyTest extends SharedBrokerTest {
    private final List<SendStatus> replyStatuses = new CopyOnWriteArrayList<>();

    @BeforeEach
    void createTopic() throws Exception {
        admin.createTopic(topic, 1);
    }

    @Test
    void aRequestReturnsItsReply() throws Exception {
        startResponder();

        Message reply = requester().request(message(topic, "ping"), TIMEOUT_MILLIS);

        assertEquals(List.of("re: ping", "東京"), List.of(body(reply), reply.getUserProperty("città")));
        assertNotNull(reply.getProperty("PUSH_REPLY_TIME"));
        awaitRepliesAcknowledged(1);
    }

    @Test
    void requestersOfOneGroupEachGetTheirOwnReplies() throws Exception {
        List<DefaultMQProducer> requesters = List.of(requester(), requester());
        List<String> questions = numbered("q", 6);
        Map<String, String> answers = new ConcurrentHashMap<>();
        for (int i = 0; i < questions.size(); i++) {
            String question = questions.get(i);
            requesters.get(i % 2).request(message(topic, question), new RequestCallback() {
                @Override
                public void onSuccess(Message reply) {
                    // Some clients also call this, with no reply, when the request has been sent.
                    if (reply != null) {
                        answers.put(question, body(reply));
                    }
                }

                @Override
                public void onException(Throwable failure) {
                    answers.put(question, failure.toString());
                }
            }, TIMEOUT_MILLIS);
        }

        startResponder();

        eventually(() -> assertEquals(questions.size(), answers.size()));
        questions.forEach(question -> assertEquals("re: " + question, answers.get(question)));
        awaitRepliesAcknowledged(questions.size());
    }

    /** Clients in one JVM share their open requests, so only a socket shows where a reply goes. */
    @Test
    void aReplyIsPushedToTheClientThatItNames() throws Exception {
        requester();
        RawConnection named = clients.rawConnection();
        named.call(Codes.HEART_BEAT, Map.of(),
            "{\"clientID\":\"%s\",\"producerDataSet\":[{\"groupName\":\"%s\"}]}".formatted(topic, group));
        requester();

        clients.producer().sendOneway(replyTo(requestFrom(topic)));

        RemotingCommand push = named.nextNotice();
        assertEquals(List.of(Codes.PUSH_REPLY, "re: ping"), List.of(push.getCode(), new String(push.getBody(), UTF_8)));
        assertEquals("call-1",
            MessageDecoder.string2messageProperties(push.getExtFields().get("properties")).get("CORRELATION_ID"));
    }

    @Test
    void aReplyToARequesterThatHasGoneFails() throws Exception {
        Message reply = replyTo(requestFrom("gone"));
        DefaultMQProducer responder = clients.producer();

        assertRefused(Codes.SYSTEM_ERROR, () -> responder.send(reply));
    }

    private DefaultMQProducer requester() throws MQClientException {
        DefaultMQProducer requester = clients.start(new DefaultMQProducer(group));
        clients.announce(requester, topic);
        return requester;
    }

    private MessageExt requestFrom(String clientId) throws Exception {
        Message request = with(with(message(topic, "ping"), "REPLY_TO_CLIENT", clientId), "CORRELATION_ID", "call-1");
        admin.send(queue, with(request, "TTL", TIMEOUT_MILLIS));
        return admin.read(queue, 1).get(0);
    }

    private void startResponder() throws MQClientException {
        DefaultMQProducer replies = clients.producer();
        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer(group);
        consumer.subscribe(topic, "*");
        clients.start(consumer,
            request -> replyStatuses.add(assertDoesNotThrow(() -> replies.send(replyTo(request))).getSendStatus()));
    }

    private void awaitRepliesAcknowledged(int count) {
        eventually(() -> assertEquals(Collections.nCopies(count, SendStatus.SEND_OK), replyStatuses));
    }

    private static Message replyTo(MessageExt request) throws MQClientException {
        return with(MessageUtil.createReplyMessage(request, ("re: " + body(request)).getBytes(UTF_8)), "città", "東京");
    }
}
