package ringmq;

import static org.apache.rocketmq.client.producer.LocalTransactionState.UNKNOW;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Messages.message;
import static ringmq.harness.Messages.numbered;
import static ringmq.harness.Waits.PATIENCE;
import static ringmq.harness.Waits.eventually;
import static ringmq.harness.Waits.within;

import java.util.HashSet;
import java.util.List;
import java.util.OptionalLong;
import java.util.Set;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import ringmq.harness.PushConsumer;
import ringmq.harness.ReplicatedTest;
import ringmq.harness.RingMqOnly;
import ringmq.harness.StalledConsumer;
import ringmq.harness.SteadyProducer;
import ringmq.harness.TransactionProducer;

/** Clients that fetch routes often, while the master of three nodes is killed and stays down. */
@RingMqOnly
class FailoverTest extends ReplicatedTest {
    @BeforeEach
    void start() throws Exception {
        startCluster(FRESH_ROUTES,
            "--transactionTimeOut", "1000", "--transactionCheckInterval", "500", "--transactionCheckMax", "1000");
    }

    @Test
    void theNewMasterChecksAnOpenTransaction() throws Exception {
        TransactionMQProducer client = new TransactionMQProducer(group);
        // A producer's heartbeats go only to the master, so the new one cannot ask it before the next.
        client.setHeartbeatBrokerInterval(500);
        TransactionProducer producer = clients.transactionProducer(client, topic);
        producer.send(message(topic, "m"), UNKNOW);

        nodes.killMaster();
        producer.commitWhenChecked();

        within(PATIENCE).ignoreExceptions().until(() -> admin.maxOffset(queue) > 0);
        assertEquals(List.of("m"), bodies(admin.read(queue, 1)));
    }

    @Test
    void aPushConsumerSkipsNoMessage() throws Exception {
        List<String> backlog = numbered("backlog", 40);
        admin.send(queue, backlog);
        StalledConsumer stalled = new StalledConsumer(clients, group, topic, "backlog10");
        SteadyProducer producer = new SteadyProducer(clients.producer(), topic);
        try {
            awaitMoreAcknowledged(producer);
            nodes.killMaster();
            stalled.release();
            awaitMoreAcknowledged(producer);
        } finally {
            producer.stop();
        }

        PushConsumer consumer = stalled.release();
        Set<String> missing = new HashSet<>(backlog);
        missing.addAll(producer.acknowledged());
        eventually(() -> {
            bodies(consumer.received()).forEach(missing::remove);
            assertEquals(Set.of(), missing);
        });
        eventually(() -> {
            consumer.commitOffsets();
            assertEquals(OptionalLong.of(admin.maxOffset(queue)), admin.committedOffset(group, queue));
        });
    }

    /** The first consumer is gone before the kill, or it would commit its offset anew. */
    @Test
    void aGroupResumesFromItsCommittedOffset() throws Exception {
        admin.send(queue, numbered("done", 10));
        PushConsumer first = clients.pushConsumer(group, topic, "*");
        eventually(() -> {
            first.commitOffsets();
            assertEquals(OptionalLong.of(10), admin.committedOffset(group, queue));
        });
        first.shutdown();
        admin.send(queue, numbered("left", 10));

        nodes.killMaster();

        assertEquals(OptionalLong.of(10), admin.committedOffset(group, queue));
        assertEquals(numbered("left", 10), bodies(clients.pushConsumer(group, topic, "*").await(10)));
    }

    private static void awaitMoreAcknowledged(SteadyProducer producer) {
        int goal = producer.acknowledged().size() + 20;
        within(PATIENCE).until(() -> producer.acknowledged().size() >= goal);
    }
}
