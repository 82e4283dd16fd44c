package ringmq;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static ringmq.harness.Admin.TIMEOUT_MILLIS;
import static ringmq.harness.Codes.assertRefused;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Messages.numbered;

import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledIfSystemProperty;
import ringmq.harness.Codes;
import ringmq.harness.PushConsumer;
import ringmq.harness.RawConnection;
import ringmq.harness.RingMqOnly;
import ringmq.harness.SharedBrokerTest;

/** Moving a group's offsets, as mqadmin's resetOffsetByTime does. */
class ResetTest extends SharedBrokerTest {
    private static final long END = -1;

    @BeforeEach
    void sendThree() throws Exception {
        admin.createTopic(topic, 1);
        admin.send(queue, numbered("m", 3));
    }

    @Test
    void anOfflineGroupGoesOnFromTheNewOffset() throws Exception {
        meetGroup(0);

        assertEquals(Map.of(queue, 3L), reset(END, true));

        admin.send(queue, List.of("new"));
        assertEquals(List.of("new"), bodies(clients.pushConsumer(group, topic, "*").await(1)));
    }

    @Test
    void aLiveConsumerIsTurnedBack() throws Exception {
        PushConsumer consumer = clients.pushConsumer(group, topic, "*");
        consumer.await(3);

        assertEquals(Map.of(queue, 0L), reset(0, true));

        assertEquals(numbered("m", 3), bodies(consumer.await(6)).subList(3, 6));
    }

    @Test
    @RingMqOnly
    @DisabledIfSystemProperty(named = "client.major", matches = "4", disabledReason = "it rereads its old offset file")
    void broadcastingMembersAreTurnedBack() throws Exception {
        PushConsumer consumer = clients.broadcastConsumer(group, topic);
        consumer.await(3);

        reset(0, true);

        assertEquals(numbered("m", 3), bodies(consumer.await(6)).subList(3, 6));
    }

    @Test
    @RingMqOnly
    void withoutForceNothingIsSkipped() throws Exception {
        meetGroup(1);

        assertEquals(Map.of(queue, 1L), reset(END, false));
        assertEquals(OptionalLong.of(1), admin.committedOffset(group, queue));
    }

    @Test
    void anUnknownGroupIsRefused() {
        assertRefused(Codes.NO_GROUP, () -> reset(0, true));
    }

    /** Through a connection that sends no heartbeat, so that the group stays offline. */
    private void meetGroup(long offset) throws Exception {
        RawConnection connection = clients.rawConnection();
        connection.call(Codes.SET_GROUP, Map.of(), "{\"groupName\":\"" + group + "\"}");
        RemotingCommand response = connection.call(Codes.UPDATE_CONSUMER_OFFSET,
            Map.of("consumerGroup", group, "topic", topic, "queueId", 0, "commitOffset", offset));
        assertEquals(Codes.SUCCESS, response.getCode(), response.getRemark());
    }

    private Map<MessageQueue, Long> reset(long time, boolean force) throws Exception {
        return admin.api().invokeBrokerToResetOffset(broker.address(), topic, group, time, force, TIMEOUT_MILLIS);
    }
}
