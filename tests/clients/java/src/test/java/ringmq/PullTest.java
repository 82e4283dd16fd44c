package ringmq;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static ringmq.harness.Codes.assertRefused;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Messages.numbered;
import static ringmq.harness.Messages.queue;
import static ringmq.harness.Messages.queueOffsets;

import java.util.List;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.consumer.PullResult;
import org.apache.rocketmq.client.consumer.PullStatus;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import ringmq.harness.Codes;
import ringmq.harness.SharedBrokerTest;

@SuppressWarnings("deprecation") // DefaultMQPullConsumer
class PullTest extends SharedBrokerTest {
    private DefaultMQPullConsumer consumer;

    @BeforeEach
    void createTopicAndConsumer() throws Exception {
        admin.createTopic(topic, 1);
        consumer = clients.pullConsumer(group);
    }

    @Test
    void aPullReturnsTheRangeAskedFor() throws Exception {
        admin.send(queue, numbered("m", 10));

        PullResult result = consumer.pull(queue, "*", 4, 3);

        assertOutcome(PullStatus.FOUND, 7, 10, result);
        assertEquals(List.of("m4", "m5", "m6"), bodies(result.getMsgFoundList()));
        assertEquals(List.of(4L, 5L, 6L), queueOffsets(result.getMsgFoundList()));
    }

    @Test
    void aPullAtTheEndFindsNothingNew() throws Exception {
        assertOutcome(PullStatus.NO_NEW_MSG, 0, 0, consumer.pull(queue, "*", 0, 32));

        admin.send(queue, numbered("m", 2));

        assertOutcome(PullStatus.NO_NEW_MSG, 2, 2, consumer.pull(queue, "*", 2, 32));
    }

    @Test
    void aPullPastTheEndIsToldWhereTheEndIs() throws Exception {
        assertOutcome(PullStatus.OFFSET_ILLEGAL, 0, 0, consumer.pull(queue, "*", 9, 32));

        admin.send(queue, numbered("m", 2));

        assertOutcome(PullStatus.OFFSET_ILLEGAL, 2, 2, consumer.pull(queue, "*", 9, 32));
    }

    @Test
    void aPullThatMatchesNoTagMovesPastWhatItSkipped() throws Exception {
        admin.sendTagged(queue, "red", "green", "red");

        assertOutcome(PullStatus.NO_MATCHED_MSG, 3, 3, consumer.pull(queue, "blue", 0, 32));
    }

    @Test
    void theBrokerFiltersByTag() throws Exception {
        admin.sendTagged(queue, "red", "green", "red", "蓝色🚀", "green");
        admin.send(queue, List.of("untagged"));
        admin.sendTagged(queue, "蓝色🚀");

        // Asking for three shows who filtered: the client would have kept only one of the first three.
        PullResult result = consumer.pull(queue, "green || 蓝色🚀", 0, 3);

        assertOutcome(PullStatus.FOUND, 5, 7, result);
        assertEquals(List.of("green", "蓝色🚀", "green"), bodies(result.getMsgFoundList()));
        assertEquals(List.of(1L, 3L, 4L), queueOffsets(result.getMsgFoundList()));
    }

    @Test
    void aPullFromAnUnknownTopicOrQueueIsRefused() throws Exception {
        assertRefused(Codes.BAD_PARAMETER, () -> consumer.pull(queue(topic, 1), "*", 0, 32));
        assertRefused(Codes.NO_TOPIC, () -> consumer.pull(queue(topic + "-unknown", 0), "*", 0, 32));
    }

    private static void assertOutcome(PullStatus status, long nextOffset, long maxOffset, PullResult result) {
        assertEquals(status, result.getPullStatus());
        assertEquals(nextOffset, result.getNextBeginOffset(), "next offset");
        assertEquals(0, result.getMinOffset(), "min offset");
        assertEquals(maxOffset, result.getMaxOffset(), "max offset");
    }
}
