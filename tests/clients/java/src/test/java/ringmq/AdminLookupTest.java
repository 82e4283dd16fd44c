package ringmq;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static ringmq.harness.Admin.TIMEOUT_MILLIS;
import static ringmq.harness.Codes.assertRefused;
import static ringmq.harness.Messages.numbered;
import static ringmq.harness.Messages.queue;

import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.rocketmq.common.message.MessageQueue;
import org.junit.jupiter.api.Test;
import ringmq.harness.Admin;
import ringmq.harness.Broker;
import ringmq.harness.Codes;
import ringmq.harness.SharedBrokerTest;

class AdminLookupTest extends SharedBrokerTest {
    @Test
    void clusterInfoListsTheBroker() throws Exception {
        var cluster = admin.api().getBrokerClusterInfo(TIMEOUT_MILLIS);

        assertEquals(Map.of(Broker.CLUSTER, Set.of(Broker.NAME)), cluster.getClusterAddrTable());
        assertEquals(Set.of(Broker.NAME), cluster.getBrokerAddrTable().keySet());
        var entry = cluster.getBrokerAddrTable().get(Broker.NAME);
        assertEquals(Broker.CLUSTER, entry.getCluster());
        assertEquals(Broker.NAME, entry.getBrokerName());
        assertEquals(Map.of(0L, broker.address()), entry.getBrokerAddrs());
    }

    @Test
    void topicStatusGivesEachQueuesRangeAndLastStoreTime() throws Exception {
        admin.createTopic(topic, 2);
        admin.send(queue, numbered("m", 3));
        MessageQueue empty = queue(topic, 1);

        var table = admin.api().getTopicStatsInfo(broker.address(), topic, TIMEOUT_MILLIS).getOffsetTable();

        assertEquals(Set.of(queue, empty), table.keySet());
        assertEquals(0, table.get(queue).getMinOffset());
        assertEquals(3, table.get(queue).getMaxOffset());
        assertEquals(admin.read(queue, 3).get(2).getStoreTimestamp(), table.get(queue).getLastUpdateTimestamp());
        assertEquals(0, table.get(empty).getMaxOffset());
        assertEquals(0, table.get(empty).getLastUpdateTimestamp());
    }

    @Test
    void anUnknownTopicHasNoStatus() {
        assertRefused(Codes.NO_TOPIC, () -> admin.api().getTopicStatsInfo(broker.address(), topic, TIMEOUT_MILLIS));
    }

    @Test
    void consumerProgressGivesEachQueuesLag() throws Exception {
        admin.createTopic(topic, 2);
        MessageQueue unread = queue(topic, 1);
        admin.send(queue, numbered("m", 5));
        admin.send(unread, numbered("m", 4));
        Admin.commit(clients.pullConsumer(group), queue, 2);
        long lastConsumedAt = admin.read(queue, 5).get(1).getStoreTimestamp();

        var ofTheTopic = admin.api().getConsumeStats(broker.address(), group, topic, TIMEOUT_MILLIS);
        var ofEveryTopic = admin.api().getConsumeStats(broker.address(), group, TIMEOUT_MILLIS);

        for (var table : List.of(ofTheTopic.getOffsetTable(), ofEveryTopic.getOffsetTable())) {
            assertEquals(Set.of(queue, unread), table.keySet());
            assertEquals(5, table.get(queue).getBrokerOffset());
            assertEquals(2, table.get(queue).getConsumerOffset());
            assertEquals(lastConsumedAt, table.get(queue).getLastTimestamp());
            assertEquals(4, table.get(unread).getBrokerOffset());
            assertEquals(0, table.get(unread).getConsumerOffset());
            assertEquals(0, table.get(unread).getLastTimestamp());
        }
    }
}
