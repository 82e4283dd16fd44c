package ringmq;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static ringmq.harness.Messages.bodiesByQueue;
import static ringmq.harness.Messages.numbered;
import static ringmq.harness.Messages.queue;

import java.util.Map;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.junit.jupiter.api.Test;
import ringmq.harness.Broker;
import ringmq.harness.Codes;
import ringmq.harness.PushConsumer;
import ringmq.harness.RawConnection;
import ringmq.harness.SharedBrokerTest;

/** Queue locks, and the orderly consumers that take them. */
class OrderTest extends SharedBrokerTest {
    @Test
    void anOrderlyConsumerGetsEachQueueInOrder() throws Exception {
        admin.createTopic(topic, 2);
        admin.send(queue(topic, 0), numbered("a", 40));
        admin.send(queue(topic, 1), numbered("b", 40));

        PushConsumer consumer = clients.orderlyConsumer(group, topic);

        assertEquals(Map.of(0, numbered("a", 40), 1, numbered("b", 40)), bodiesByQueue(consumer.await(80)));
    }

    @Test
    void aLockOutlivesItsConnectionAndYieldsOnlyToItsHolder() throws Exception {
        admin.createTopic(topic, 1);
        RawConnection first = clients.rawConnection();
        assertTrue(locks(first, group, "first"));
        first.close();

        RawConnection other = clients.rawConnection();
        assertFalse(locks(other, group, "second"));
        assertTrue(locks(other, group + "-other", "second"));
        assertTrue(locks(other, group, "first"));
        ask(other, Codes.UNLOCK_QUEUES, group, "second");
        assertFalse(locks(other, group, "second"));
        ask(other, Codes.UNLOCK_QUEUES, group, "first");
        assertTrue(locks(other, group, "second"));
    }

    private boolean locks(RawConnection connection, String owner, String clientId) throws Exception {
        return new String(ask(connection, Codes.LOCK_QUEUES, owner, clientId).getBody(), UTF_8).contains(topic);
    }

    private RemotingCommand ask(RawConnection connection, int code, String owner, String clientId) throws Exception {
        String body = """
            {"clientId":"%s","consumerGroup":"%s","mqSet":[{"brokerName":"%s","queueId":0,"topic":"%s"}]}
            """.formatted(clientId, owner, Broker.NAME, topic);
        RemotingCommand response = connection.call(code, Map.of(), body);
        assertEquals(Codes.SUCCESS, response.getCode(), response.getRemark());
        return response;
    }
}
