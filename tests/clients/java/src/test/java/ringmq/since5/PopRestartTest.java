package ringmq.since5;

import static org.apache.rocketmq.common.message.MessageRequestMode.POP;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static ringmq.harness.Admin.READ_WRITE;
import static ringmq.harness.Admin.TIMEOUT_MILLIS;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Waits.assertNotBefore;
import static ringmq.since5.Popper.FOR_GOOD;

import java.util.List;
import java.util.function.Consumer;
import org.apache.rocketmq.client.consumer.AckStatus;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.remoting.protocol.heartbeat.MessageModel;
import org.junit.jupiter.api.Test;
import ringmq.harness.Broker;
import ringmq.harness.OwnBrokerTest;
import ringmq.harness.RingMqOnly;
import ringmq.harness.TopicShape;

@NeedsJsonHeaders
class PopRestartTest extends OwnBrokerTest {
    private static final long INVISIBLE_MILLIS = 4000;

    @Test
    void acksAndInvisibleTimesSurviveACleanStop() throws Exception {
        assertOnlyTheUnackedComesAgain(Broker::stop);
    }

    @Test
    @RingMqOnly
    void acksAndInvisibleTimesSurviveAKill() throws Exception {
        assertOnlyTheUnackedComesAgain(Broker::kill);
    }

    private void assertOnlyTheUnackedComesAgain(Consumer<Broker> end) throws Exception {
        startBroker("--flushDiskType", "SYNC_FLUSH");
        admin.createTopic(topic, 1);
        admin.api().setMessageRequestMode(broker.address(), topic, group, POP, 0, TIMEOUT_MILLIS);
        admin.send(queue, List.of("acked", "hidden", "unacked", "acked too"));
        Popper popper = new Popper(admin, broker, group, topic);
        long popped = System.currentTimeMillis();
        List<MessageExt> first = popper.await(popper.request(INVISIBLE_MILLIS), 4);
        assertEquals(AckStatus.OK, popper.ack(first.get(0)));
        assertEquals(AckStatus.OK, popper.ack(first.get(3)));
        String receipt = popper.hide(first.get(1), FOR_GOOD);

        end.accept(broker);
        broker.start();

        admin.awaitRoute(topic, new TopicShape(1, 1, READ_WRITE));
        List<MessageExt> again = popper.await(popper.request(FOR_GOOD), 1);
        assertNotBefore(popped + INVISIBLE_MILLIS, System.currentTimeMillis());
        assertEquals(List.of("unacked"), bodies(again));
        assertEquals(1, again.get(0).getReconsumeTimes());
        admin.send(queue, List.of("new"));
        assertEquals(List.of("new"), bodies(popper.await(popper.request(FOR_GOOD), 1)));
        assertEquals(AckStatus.OK, popper.ack(receipt));
        clients.rawConnection().join("member", group, topic);
        assertEquals(POP, admin.api()
            .queryAssignment(broker.address(), topic, group, "member", "AVG", MessageModel.CLUSTERING, TIMEOUT_MILLIS)
            .iterator().next().getMode());
    }
}
