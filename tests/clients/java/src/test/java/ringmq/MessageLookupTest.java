package ringmq;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static ringmq.harness.Codes.assertRefused;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Messages.body;
import static ringmq.harness.Messages.message;
import static ringmq.harness.Messages.numbered;
import static ringmq.harness.Messages.offsetId;
import static ringmq.harness.Messages.queue;
import static ringmq.harness.Messages.with;
import static ringmq.harness.Waits.eventually;
import static ringmq.harness.Waits.untilAfter;

import java.util.List;
import java.util.Map;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageClientIDSetter;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import ringmq.harness.Codes;
import ringmq.harness.RawConnection;
import ringmq.harness.RingMqOnly;
import ringmq.harness.SharedBrokerTest;

/** Finding a message by its key, its unique id or its offset id. */
@SuppressWarnings("deprecation") // the producer's look-ups
class MessageLookupTest extends SharedBrokerTest {
    @BeforeEach
    void createTopic() throws Exception {
        admin.createTopic(topic, 2);
    }

    @Test
    void eachOfAMessagesKeysFindsItInAnyQueue() throws Exception {
        admin.send(queue(topic, 0), keyed("first", "order-1 alice"));
        admin.send(queue(topic, 1), keyed("second", "order-2 alice 東京"));
        admin.send(queue(topic, 1), message(topic, "no keys"));

        awaitFound("order-1", "first");
        awaitFound("東京", "second");
        awaitFound("alice", "first", "second");
        assertEquals(List.of(), admin.findByKey(topic, "order"));
    }

    @Test
    void aKeyBelongsToItsTopic() throws Exception {
        String other = topic + "-other";
        admin.createTopic(other, 1);
        admin.send(queue(other, 0), with(message(other, "theirs"), "KEYS", "k"));
        admin.send(queue, keyed("ours", "k"));

        awaitFound("k", "ours");
    }

    @Test
    void aTimeRangeNarrowsTheHits() throws Exception {
        admin.send(queue, keyed("early", "k"));
        long early = admin.read(queue, 1).get(0).getStoreTimestamp();
        // RocketMQ's index counts whole seconds.
        untilAfter(early + 1000);
        admin.send(queue, keyed("late", "k"));
        awaitFound("k", "early", "late");
        long late = admin.read(queue, 2).get(1).getStoreTimestamp();

        assertEquals(List.of("early"), bodies(admin.findByKey(topic, "k", 0, early)));
        assertEquals(List.of("late"), bodies(admin.findByKey(topic, "k", early + 1, late)));
        assertEquals(List.of(), admin.findByKey(topic, "k", late + 1, Long.MAX_VALUE));
    }

    @Test
    void aLimitKeepsTheNewestHits() throws Exception {
        for (String body : numbered("m", 5)) {
            admin.send(queue, keyed(body, "k"));
        }
        awaitFound("k", "m0", "m1", "m2", "m3", "m4");

        List<MessageExt> hits = clients.producer().queryMessage(topic, "k", 2, 0, Long.MAX_VALUE).getMessageList();

        assertEquals(List.of("m3", "m4"), bodies(hits).stream().sorted().toList());
    }

    @Test
    void eitherIdFindsTheRecordThatAPullGives() throws Exception {
        admin.send(queue, List.of("before"));
        SendResult sent = admin.send(queue, keyed("wanted", "k"));
        admin.send(queue, List.of("after"));
        MessageExt pulled = admin.read(queue, 3).get(1);

        assertSameRecord(pulled, admin.findByUniqueId(topic, sent.getMsgId()));
        assertSameRecord(pulled, clients.producer().viewMessage(topic, sent.getOffsetMsgId()));
        assertRefused(Codes.NO_MESSAGE, () -> admin.findByUniqueId(topic, MessageClientIDSetter.createUniqID()));
    }

    @Test
    void aBatchMemberIsFoundByItsKeyAndOffsetId() throws Exception {
        DefaultMQProducer producer = clients.producer();

        SendResult sent = producer.send(List.of(keyed("m0", "k0"), keyed("m1", "k1"), keyed("m2", "k2")), queue);

        String[] offsetIds = sent.getOffsetMsgId().split(",");
        for (int i = 0; i < 3; i++) {
            awaitFound("k" + i, "m" + i);
            assertEquals("m" + i, body(producer.viewMessage(topic, offsetIds[i])));
        }
    }

    @Test
    @RingMqOnly
    void aBatchMemberIsFoundByItsOwnUniqueId() throws Exception {
        List<Message> batch = numbered("m", 3).stream().map(body -> message(topic, body)).toList();

        clients.producer().send(batch, queue);

        admin.read(queue, batch.size());
        for (Message member : batch) {
            assertEquals(body(member), body(admin.findByUniqueId(topic, MessageClientIDSetter.getUniqID(member))));
        }
    }

    @Test
    @RingMqOnly
    void aMadeUpOffsetIdIsAnError() throws Exception {
        admin.send(queue, List.of("m"));
        long real = admin.read(queue, 1).get(0).getCommitLogOffset();
        RawConnection connection = clients.rawConnection();

        for (long madeUp : List.of(real + 1, real + (1L << 40), -1L)) {
            assertEquals(Codes.SYSTEM_ERROR, view(connection, madeUp), "offset " + madeUp);
        }

        assertEquals(Codes.SUCCESS, view(connection, real));
    }

    private int view(RawConnection connection, long logOffset) throws Exception {
        return connection.call(Codes.VIEW_MESSAGE, Map.of("topic", topic, "offset", logOffset)).getCode();
    }

    private Message keyed(String body, String keys) {
        return with(message(topic, body), "KEYS", keys);
    }

    private void awaitFound(String key, String... bodies) {
        eventually(() -> assertEquals(List.of(bodies), bodies(admin.findByKey(topic, key)).stream().sorted().toList()));
    }

    private static void assertSameRecord(MessageExt pulled, MessageExt found) {
        assertEquals(
            List.of(body(pulled), pulled.getMsgId(), offsetId(pulled), pulled.getQueueOffset(), pulled.getKeys()),
            List.of(body(found), found.getMsgId(), offsetId(found), found.getQueueOffset(), found.getKeys()));
    }
}
