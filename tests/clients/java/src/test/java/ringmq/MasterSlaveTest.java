package ringmq;

import static org.apache.rocketmq.client.producer.SendStatus.FLUSH_SLAVE_TIMEOUT;
import static org.apache.rocketmq.client.producer.SendStatus.SEND_OK;
import static org.apache.rocketmq.client.producer.SendStatus.SLAVE_NOT_AVAILABLE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static ringmq.harness.Admin.TIMEOUT_MILLIS;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Messages.message;
import static ringmq.harness.Messages.numbered;
import static ringmq.harness.Waits.eventually;

import java.util.List;
import java.util.Set;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.junit.jupiter.api.Test;
import ringmq.harness.Broker;
import ringmq.harness.ReplicatedTest;
import ringmq.harness.RingMqOnly;
import ringmq.harness.StalledConsumer;

/** A SYNC_MASTER and its slave, with roles that are set by hand. */
@RingMqOnly
class MasterSlaveTest extends ReplicatedTest {
    @Test
    void aSendsStatusSaysWhetherTheSlaveHasIt() throws Exception {
        Broker master = startSyncMaster("--slaveTimeout", "3000");
        // The slave's name server will be paused with it.
        connect(master::nameServerAddress, FRESH_ROUTES);
        admin.createTopic(topic, 1);
        DefaultMQProducer producer = clients.producer();
        assertEquals(SLAVE_NOT_AVAILABLE, producer.send(message(topic, "alone")).getSendStatus());

        Broker slave = nodes.startAs("SLAVE");
        nodes.awaitSlave();
        assertEquals(SEND_OK, producer.send(message(topic, "copied")).getSendStatus());

        slave.pause();
        assertEquals(FLUSH_SLAVE_TIMEOUT, producer.send(message(topic, "late")).getSendStatus());
        assertEquals(SLAVE_NOT_AVAILABLE, producer.send(message(topic, "later")).getSendStatus());

        slave.resume();
        assertEquals(List.of("alone", "copied", "late", "later"), bodies(admin.read(queue, 4)));
    }

    @Test
    void aRunningConsumerAndANewGroupReadFromTheSlaveOnceTheMasterIsKilled() throws Exception {
        startSyncMaster("--slaveTimeout", String.valueOf(TIMEOUT_MILLIS));
        nodes.startAs("SLAVE");
        nodes.awaitSlave();
        connect(nodes::nameServers, FRESH_ROUTES);
        admin.createTopic(topic, 1);
        List<String> sent = numbered("m", 40);
        admin.send(queue, sent);
        StalledConsumer running = new StalledConsumer(clients, group, topic, "m10");

        nodes.killMaster();

        assertEquals(sent, bodies(running.release().await(sent.size())));
        eventually(() -> assertEquals(Set.of(1L), admin.api().getTopicRouteInfoFromNameServer(topic, TIMEOUT_MILLIS)
            .getBrokerDatas().get(0).getBrokerAddrs().keySet()));
        assertEquals(sent, bodies(clients.pushConsumer(group + "-new", topic, "*").await(sent.size())));
    }
}
