package ringmq.since5;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static ringmq.harness.Messages.bodies;
import static ringmq.since5.Popper.FOR_GOOD;

import java.util.List;
import org.apache.rocketmq.client.consumer.AckStatus;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.Test;
import ringmq.harness.ReplicatedTest;
import ringmq.harness.RingMqOnly;

@NeedsJsonHeaders
@RingMqOnly
class PopHandOverTest extends ReplicatedTest {
    @Test
    void popsAndAcksGoOnThroughTheOldMaster() throws Exception {
        startCluster(OLD_ROUTES);
        admin.send(queue, List.of("acked before", "acked after", "unacked"));
        Popper popper = new Popper(admin, nodes.master(), group, topic);
        List<MessageExt> before = popper.await(popper.request(FOR_GOOD), 3);
        assertEquals(AckStatus.OK, popper.ack(before.get(0)));

        nodes.handOver();

        assertEquals(AckStatus.OK, popper.ack(before.get(1)));
        admin.send(queue, List.of("new"));
        List<MessageExt> after = popper.await(popper.request(FOR_GOOD), 1);
        assertEquals(List.of("new"), bodies(after));
        assertEquals(AckStatus.OK, popper.ack(after.get(0)));
        popper.hide(before.get(2), 100);
        List<MessageExt> again = popper.await(popper.request(FOR_GOOD), 1);
        assertEquals(List.of("unacked"), bodies(again));
        assertEquals(AckStatus.OK, popper.ack(again.get(0)));
        admin.awaitCommitted(group, queue, 4);
    }
}
