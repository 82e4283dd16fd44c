package ringmq;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Messages.delayed;
import static ringmq.harness.Waits.assertNotBefore;

import java.util.List;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.Test;
import ringmq.harness.SharedBrokerTest;

/** Delay levels on a broker that was given no messageDelayLevel. */
class DefaultDelayTest extends SharedBrokerTest {
    @Test
    void theFirstLevelsAreOneAndFiveSeconds() throws Exception {
        admin.createTopic(topic, 1);
        long sent = System.currentTimeMillis();
        admin.submit(queue, delayed(topic, "ten minutes", 14));
        admin.submit(queue, delayed(topic, "one second", 1));
        admin.submit(queue, delayed(topic, "five seconds", 2));

        List<MessageExt> delivered = admin.read(queue, 2);

        assertEquals(List.of("one second", "five seconds"), bodies(delivered));
        assertNotBefore(sent + 1000, delivered.get(0).getStoreTimestamp());
        assertNotBefore(sent + 5000, delivered.get(1).getStoreTimestamp());
    }
}
