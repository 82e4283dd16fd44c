package ringmq;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static ringmq.harness.Admin.READ_WRITE;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Messages.message;
import static ringmq.harness.Messages.numbered;
import static ringmq.harness.Messages.queueOffsets;
import static ringmq.harness.Messages.tagged;
import static ringmq.harness.Waits.within;

import java.io.IOException;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.OptionalLong;
import java.util.Set;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.constant.PermName;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import ringmq.harness.Admin;
import ringmq.harness.OwnBrokerTest;
import ringmq.harness.PushConsumer;
import ringmq.harness.RingMqOnly;
import ringmq.harness.SteadyProducer;
import ringmq.harness.TopicShape;

class RestartTest extends OwnBrokerTest {
    /** A 4.8.0 consumer takes 30 s to give up a lost pull, and as long again to send its heartbeat. */
    private static final Duration RECONNECTION_LIMIT = Duration.ofSeconds(100);

    enum Signal { TERM, KILL }

    @ParameterizedTest
    @CsvSource({"TERM, ASYNC_FLUSH", "KILL, ASYNC_FLUSH", "KILL, SYNC_FLUSH"})
    void topicsAndMessagesSurvive(Signal signal, String flushMode) throws Exception {
        startBroker("--flushDiskType", flushMode);
        String emptyTopic = topic + "-empty";
        TopicShape emptyShape = new TopicShape(5, 3, PermName.PERM_READ);
        admin.configureTopic(emptyTopic, emptyShape);
        admin.createTopic(topic, 1);
        admin.createTopic(topic, 2);
        admin.sendTagged(queue, "red", "green", "red");
        DefaultMQProducer producer = clients.producer();
        producer.send(List.of(message(topic, "batch0"), message(topic, "batch1")), queue);
        List<MessageExt> before = admin.read(queue, 5);
        MessageQueue autoCreated = producer.send(message(topic + "-auto", "last words")).getMessageQueue();

        restart(signal);

        admin.awaitRoute(emptyTopic, emptyShape);
        admin.awaitRoute(topic, new TopicShape(2, 2, READ_WRITE));
        admin.awaitRoute(autoCreated.getTopic(), new TopicShape(4, 4, READ_WRITE));
        assertEquals(List.of("last words"), bodies(admin.read(autoCreated, 1)));
        assertEquals(everyField(before), everyField(admin.read(queue, 5)));
        assertEquals(5, admin.send(queue, tagged(topic, "green")).getQueueOffset());
        assertEquals(List.of(1L, 5L), queueOffsets(clients.pushConsumer(group, topic, "green").await(2)));
    }

    @Test
    void committedOffsetsSurviveACleanStop() throws Exception {
        assertCommittedOffsetSurvives(Signal.TERM);
    }

    @Test
    @RingMqOnly
    void committedOffsetsSurviveAKill() throws Exception {
        assertCommittedOffsetSurvives(Signal.KILL);
    }

    @ParameterizedTest
    @EnumSource
    void aLiveProducerAndConsumerCarryOnAndMissNothing(Signal signal) throws Exception {
        startBroker("--flushDiskType", "SYNC_FLUSH");
        admin.createTopic(topic, 4);
        PushConsumer consumer = clients.pushConsumer(group, topic, "*");
        SteadyProducer producer = new SteadyProducer(clients.producer(), topic);
        try {
            consumer.await(50);

            restart(signal);

            int before = producer.acknowledged().size();
            within(RECONNECTION_LIMIT).until(() -> producer.acknowledged().size() >= before + 50);
        } finally {
            producer.stop();
        }

        within(RECONNECTION_LIMIT).untilAsserted(() -> {
            Set<String> missing = new HashSet<>(producer.acknowledged());
            bodies(consumer.received()).forEach(missing::remove);
            assertEquals(Set.of(), missing, "acknowledged but not consumed");
        });
    }

    @SuppressWarnings("deprecation") // DefaultMQPullConsumer
    private void assertCommittedOffsetSurvives(Signal signal) throws Exception {
        startBroker();
        admin.createTopic(topic, 1);
        admin.send(queue, numbered("m", 5));
        DefaultMQPullConsumer committer = clients.pullConsumer(group);
        Admin.commit(committer, queue, 3);
        // It would otherwise stay in the group, and might be given the queue.
        committer.shutdown();

        restart(signal);

        assertEquals(OptionalLong.of(3), admin.committedOffset(group, queue));
        assertEquals(List.of("m3", "m4"), bodies(clients.pushConsumer(group, topic, "*").await(2)));
    }

    private void restart(Signal signal) throws IOException {
        if (signal == Signal.TERM) {
            broker.stop();
        } else {
            broker.kill();
        }
        broker.start();
    }

    /** A message's text form holds its body, properties, ids, hosts, times and CRC. */
    private static List<String> everyField(List<MessageExt> messages) {
        return messages.stream().map(MessageExt::toString).toList();
    }
}
