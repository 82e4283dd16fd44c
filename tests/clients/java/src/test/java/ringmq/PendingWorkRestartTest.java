package ringmq;

import static org.apache.rocketmq.client.producer.LocalTransactionState.UNKNOW;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static ringmq.harness.Admin.READ_WRITE;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Messages.body;
import static ringmq.harness.Messages.delayed;
import static ringmq.harness.Messages.message;
import static ringmq.harness.Messages.numbered;
import static ringmq.harness.Messages.retryQueue;
import static ringmq.harness.Messages.with;
import static ringmq.harness.Waits.PATIENCE;
import static ringmq.harness.Waits.assertNotBefore;
import static ringmq.harness.Waits.eventually;
import static ringmq.harness.Waits.within;

import java.io.IOException;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import ringmq.harness.Codes;
import ringmq.harness.Half;
import ringmq.harness.OwnBrokerTest;
import ringmq.harness.RingMqOnly;
import ringmq.harness.TopicShape;
import ringmq.harness.TransactionProducer;

/** What the broker still owes when it is killed, it does after the restart; what it has done, it does not repeat. */
@SuppressWarnings("deprecation") // DefaultMQPullConsumer
class PendingWorkRestartTest extends OwnBrokerTest {
    private static final int DELAY_MILLIS = 3000;

    @BeforeEach
    void startWithShortDelays() throws Exception {
        startBroker("--flushDiskType", "SYNC_FLUSH", "--messageDelayLevel", "1s 3s",
            "--transactionTimeOut", "1000", "--transactionCheckInterval", "500", "--transactionCheckMax", "1000");
        admin.createTopic(topic, 1);
    }

    @Test
    void pendingDelaysAndTimersFireOnce() throws Exception {
        long sent = System.currentTimeMillis();
        for (String body : numbered("level", 3)) {
            admin.submit(queue, delayed(topic, body, 2));
        }
        // RocketMQ rounds a timer down to the second.
        admin.submit(queue, with(message(topic, "timer"), "TIMER_DELAY_MS", DELAY_MILLIS + 1000));

        killAndStart();

        admin.read(queue, 4).forEach(fired -> assertNotBefore(sent + DELAY_MILLIS, fired.getStoreTimestamp()));
        admin.submit(queue, delayed(topic, "last", 1));
        List<String> fired = bodies(admin.read(queue, 5));
        assertEquals(List.of("level0", "level1", "level2", "last"),
            fired.stream().filter(body -> !body.equals("timer")).toList());
    }

    @Test
    @RingMqOnly
    void killsWhileTimersFireNeitherLoseNorRepeatOne() throws Exception {
        List<String> sent = numbered("m", 200);
        long start = System.currentTimeMillis() + 1000;
        for (int i = 0; i < sent.size(); i++) {
            Message message = message(topic, sent.get(i));
            admin.submit(queue,
                i % 4 == 0 ? with(message, "DELAY", 1) : with(message, "TIMER_DELIVER_MS", start + 15L * i));
        }

        for (int fired : List.of(20, 100, sent.size())) {
            within(PATIENCE).until(() -> admin.maxOffset(queue) >= fired);
            killAndStart();
        }

        admin.submit(queue, delayed(topic, "last", 1));
        assertEquals(Stream.concat(sent.stream(), Stream.of("last")).sorted().toList(),
            bodies(admin.read(queue, sent.size() + 1)).stream().sorted().toList());
    }

    @Test
    void anOpenHalfIsStillChecked() throws Exception {
        Half.send(clients, group, message(topic, "m"));

        killAndStart();

        clients.transactionProducer(group, topic).commitWhenChecked();
        assertEquals(List.of("m"), bodies(admin.read(queue, 1)));
    }

    @Test
    @RingMqOnly
    void anEndedTransactionStaysEnded() throws Exception {
        Half committed = Half.send(clients, group, message(topic, "committed"));
        Half rolledBack = Half.send(clients, group, message(topic, "rolled back"));
        Half open = Half.send(clients, group, message(topic, "open"));
        assertEquals(Codes.SUCCESS, committed.commit(clients.rawConnection()));
        assertEquals(Codes.SUCCESS, rolledBack.rollBack(clients.rawConnection()));

        killAndStart();

        committed.commit(clients.rawConnection());
        assertEquals(Codes.SUCCESS, open.commit(clients.rawConnection()));
        TransactionProducer producer = clients.transactionProducer(group, topic);
        producer.commitWhenChecked();
        producer.send(message(topic, "last"), UNKNOW);
        assertEquals(List.of("committed", "open", "last"), bodies(admin.read(queue, 3)));
        assertEquals(Set.of("last"),
            producer.checks().stream().map(check -> body(check.message())).collect(Collectors.toSet()));
    }

    @Test
    void aPendingRetryStillComes() throws Exception {
        admin.send(queue, List.of("m"));
        DefaultMQPullConsumer consumer = clients.pullConsumer(group);
        consumer.sendMessageBack(consumer.pull(queue, "*", 0, 1).getMsgFoundList().get(0), 0);

        killAndStart();

        MessageExt retry = admin.read(retryQueue(group), 1).get(0);
        assertEquals(List.of("m", 1, topic),
            List.of(body(retry), retry.getReconsumeTimes(), retry.getProperty("RETRY_TOPIC")));
    }

    @Test
    void keysAndIdsStillFindTheirMessages() throws Exception {
        SendResult sent = admin.send(queue, with(message(topic, "before"), "KEYS", "k"));

        killAndStart();

        admin.send(queue, with(message(topic, "after"), "KEYS", "k"));
        eventually(() -> assertEquals(List.of("before", "after"), bodies(admin.findByKey(topic, "k"))));
        assertEquals("before", body(admin.findByUniqueId(topic, sent.getMsgId())));
        assertEquals("before", body(clients.producer().viewMessage(topic, sent.getOffsetMsgId())));
    }

    private void killAndStart() throws IOException {
        broker.kill();
        broker.start();
        admin.awaitRoute(topic, new TopicShape(1, 1, READ_WRITE));
    }
}
