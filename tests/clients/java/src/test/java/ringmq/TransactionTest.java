package ringmq;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.apache.rocketmq.client.producer.LocalTransactionState.COMMIT_MESSAGE;
import static org.apache.rocketmq.client.producer.LocalTransactionState.ROLLBACK_MESSAGE;
import static org.apache.rocketmq.client.producer.LocalTransactionState.UNKNOW;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Messages.body;
import static ringmq.harness.Messages.message;
import static ringmq.harness.Messages.offsetId;
import static ringmq.harness.Messages.queue;
import static ringmq.harness.Messages.tagged;
import static ringmq.harness.Messages.with;
import static ringmq.harness.Waits.PATIENCE;
import static ringmq.harness.Waits.assertNotBefore;
import static ringmq.harness.Waits.eventually;
import static ringmq.harness.Waits.untilAfter;
import static ringmq.harness.Waits.within;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.common.sysflag.MessageSysFlag;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import ringmq.harness.Codes;
import ringmq.harness.Half;
import ringmq.harness.QuickBrokerTest;
import ringmq.harness.RawConnection;
import ringmq.harness.RingMqOnly;
import ringmq.harness.TransactionProducer;

/** Half messages, their outcomes, and the checks that the broker makes when it hears of none. */
class TransactionTest extends QuickBrokerTest {
    private static final MessageQueue EXHAUSTED = queue("TRANS_CHECK_MAX_TIME_TOPIC", 0);

    @BeforeEach
    void createTopic() throws Exception {
        admin.createTopic(topic, 1);
    }

    @Test
    void aCommitDeliversTheMessageWithItsFields() throws Exception {
        Message message = new Message(topic, "paid", "order-7", 42, "m".getBytes(UTF_8), true);
        message.putUserProperty("città", "東京");

        SendResult sent = clients.transactionProducer(group, topic).send(message, COMMIT_MESSAGE);

        MessageExt delivered = clients.pushConsumer(group, topic, "paid").await(1).get(0);
        assertEquals(List.of(topic, sent.getMsgId(), sent.getMsgId(), "m", "order-7", 42, "東京", group), List.of(
            delivered.getTopic(), delivered.getMsgId(), delivered.getTransactionId(), body(delivered),
            delivered.getKeys(), delivered.getFlag(), delivered.getUserProperty("città"),
            delivered.getProperty("PGROUP")));
        assertEquals(MessageSysFlag.TRANSACTION_COMMIT_TYPE,
            MessageSysFlag.getTransactionValue(delivered.getSysFlag()));
        assertEquals(List.of("m"), bodies(admin.findByKey(topic, "order-7")));
    }

    @Test
    void aHalfIsHiddenUntilItsCommit() throws Exception {
        Half half = Half.send(clients, group, with(message(topic, "half"), "KEYS", "order-7"));
        admin.send(queue, List.of("plain"));
        assertEquals(List.of(), admin.findByKey(topic, "order-7"));

        assertEquals(Codes.SUCCESS, half.commit(clients.rawConnection()));

        List<MessageExt> delivered = admin.read(queue, 2);
        assertEquals(List.of("plain", "half"), bodies(delivered));
        assertEquals(half.logOffset(), delivered.get(1).getPreparedTransactionOffset());
    }

    @Test
    void anEndedTransactionIsNotCheckedIntoAnotherOutcome() throws Exception {
        TransactionProducer producer = clients.transactionProducer(group, topic);
        producer.send(message(topic, "rolled back"), ROLLBACK_MESSAGE);
        producer.send(message(topic, "committed"), COMMIT_MESSAGE);

        producer.commitWhenChecked();
        producer.send(message(topic, "open"), UNKNOW);

        assertEquals(List.of("committed", "open"), bodies(admin.read(queue, 2)));
    }

    @Test
    void anOpenHalfIsCheckedAfterTheTimeoutAndTheAnswerDecides() throws Exception {
        TransactionProducer producer = clients.transactionProducer(group, topic);
        producer.answerChecks(message -> body(message).equals("kept") ? COMMIT_MESSAGE : ROLLBACK_MESSAGE);
        long sent = System.currentTimeMillis();

        String id = producer.send(with(tagged(topic, "dropped"), "order", 7), UNKNOW).getMsgId();
        eventually(() -> assertFalse(producer.checks().isEmpty()));
        producer.send(message(topic, "kept"), UNKNOW);

        assertEquals(List.of("kept"), bodies(admin.read(queue, 1)));
        TransactionProducer.Check first = producer.checks().get(0);
        assertNotBefore(sent + TRANSACTION_TIMEOUT_MILLIS, first.millis());
        MessageExt asked = first.message();
        assertEquals(Arrays.asList(topic, id, "dropped", "dropped", "7", "1"),
            Arrays.asList(asked.getTopic(), asked.getTransactionId(), body(asked), asked.getTags(),
                asked.getUserProperty("order"), asked.getProperty("TRANSACTION_CHECK_TIMES")));
    }

    @Test
    void anotherProducerOfTheGroupIsAskedOnceTheSenderHasGone() throws Exception {
        TransactionProducer stranger = clients.transactionProducer(group + "-other", topic);
        clients.transactionProducer(group, topic).commitWhenChecked();

        Half.send(clients, group, message(topic, "m"));

        assertEquals(List.of("m"), bodies(admin.read(queue, 1)));
        assertEquals(List.of(), stranger.checks());
    }

    @Test
    void aMessageMayPutOffItsFirstCheck() throws Exception {
        // RocketMQ counts the rounds in which a half is immune as checks, so they must be fewer than the most.
        int immunitySeconds = 4;
        TransactionProducer producer = clients.transactionProducer(group, topic);
        producer.commitWhenChecked();
        long sent = System.currentTimeMillis();

        producer.send(with(message(topic, "m"), "CHECK_IMMUNITY_TIME_IN_SECONDS", immunitySeconds), UNKNOW);

        assertEquals(List.of("m"), bodies(admin.read(queue, 1)));
        assertNotBefore(sent + immunitySeconds * 1000, producer.checks().get(0).millis());
    }

    @Test
    void anExhaustedHalfIsKeptAndCanBeResumed() throws Exception {
        TransactionProducer producer = clients.transactionProducer(group, topic);
        long sent = System.currentTimeMillis();
        String id = producer.send(message(topic, "m"), UNKNOW).getMsgId();

        // The topic may not exist before its first message.
        MessageExt kept = within(PATIENCE).ignoreException(MQBrokerException.class).until(
            () -> admin.readAll(EXHAUSTED).stream().filter(half -> half.getMsgId().equals(id)).findAny(),
            Optional::isPresent).orElseThrow();

        eventually(() -> assertEquals(IntStream.rangeClosed(1, MOST_CHECKS).boxed().toList(), checkNumbers(producer)));
        assertNotBefore(sent + TRANSACTION_TIMEOUT_MILLIS + (MOST_CHECKS - 1) * CHECK_INTERVAL_MILLIS,
            producer.checks().get(MOST_CHECKS - 1).millis());
        assertEquals(List.of("m", topic), List.of(body(kept), kept.getProperty("REAL_TOPIC")));
        assertEquals(0, admin.maxOffset(queue));

        producer.commitWhenChecked();
        assertEquals(Codes.SUCCESS, resume(offsetId(kept)));

        assertEquals(id, admin.read(queue, 1).get(0).getMsgId());
    }

    @Test
    void anotherGroupCannotEndATransaction() throws Exception {
        Half half = Half.send(clients, group, message(topic, "m"));
        RawConnection connection = clients.rawConnection();

        assertNotEquals(Codes.SUCCESS, half.claimedBy(group + "-other").rollBack(connection));

        assertEquals(Codes.SUCCESS, half.commit(connection));
        assertEquals(List.of("m"), bodies(admin.read(queue, 1)));
    }

    @Test
    @RingMqOnly
    void onlyTheFirstOutcomeCounts() throws Exception {
        Half committed = Half.send(clients, group, message(topic, "committed"));
        Half rolledBack = Half.send(clients, group, message(topic, "rolled back"));
        RawConnection connection = clients.rawConnection();
        assertEquals(Codes.SUCCESS, committed.commit(connection));
        assertEquals(Codes.SUCCESS, rolledBack.rollBack(connection));

        committed.commit(connection);
        rolledBack.commit(connection);

        assertEquals(Codes.SUCCESS, Half.send(clients, group, message(topic, "last")).commit(connection));
        assertEquals(List.of("committed", "last"), bodies(admin.read(queue, 2)));
    }

    @Test
    @RingMqOnly
    void aCheckCountsOnlyIfAProducerWasAsked() throws Exception {
        Half.send(clients, group, message(topic, "m"));
        untilAfter(System.currentTimeMillis() + TRANSACTION_TIMEOUT_MILLIS + (MOST_CHECKS + 1) * CHECK_INTERVAL_MILLIS);

        TransactionProducer producer = clients.transactionProducer(group, topic);
        producer.commitWhenChecked();

        assertEquals(List.of("m"), bodies(admin.read(queue, 1)));
        assertEquals(1, checkNumbers(producer).get(0));
    }

    @Test
    @RingMqOnly
    void anOffsetThatIsNotAHalfsIsAnError() throws Exception {
        SendResult sent = admin.send(queue, with(message(topic, "plain"), "PGROUP", group));
        long plain = admin.read(queue, 1).get(0).getCommitLogOffset();
        Half half = Half.send(clients, group, message(topic, "half"));
        RawConnection connection = clients.rawConnection();

        for (long madeUp : List.of(half.logOffset() + 1, half.logOffset() + (1L << 40), -1L, plain)) {
            assertNotEquals(Codes.SUCCESS, half.at(madeUp).commit(connection), "offset " + madeUp);
        }
        assertNotEquals(Codes.SUCCESS, resume(sent.getOffsetMsgId()));

        assertEquals(Codes.SUCCESS, half.commit(connection));
        assertEquals(List.of("plain", "half"), bodies(admin.read(queue, 2)));
    }

    private int resume(String offsetId) throws Exception {
        return clients.rawConnection().call(Codes.RESUME_HALF, Map.of("topic", topic, "msgId", offsetId)).getCode();
    }

    private static List<Integer> checkNumbers(TransactionProducer producer) {
        return producer.checks().stream().map(check -> check.message().getProperty("TRANSACTION_CHECK_TIMES"))
            .map(Integer::valueOf).toList();
    }
}
