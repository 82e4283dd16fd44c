package ringmq;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Waits.PROMPTLY;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeoutException;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.consumer.PullCallback;
import org.apache.rocketmq.client.consumer.PullResult;
import org.apache.rocketmq.client.consumer.PullStatus;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import ringmq.harness.SharedBrokerTest;

@SuppressWarnings("deprecation") // DefaultMQPullConsumer
class LongPollTest extends SharedBrokerTest {
    private DefaultMQPullConsumer consumer;

    @BeforeEach
    void createTopicAndConsumer() throws Exception {
        admin.createTopic(topic, 1);
        consumer = clients.pullConsumer(group);
    }

    @Test
    void oneSendWakesEveryParkedPull() throws Exception {
        CompletableFuture<PullResult> first = park("*");
        CompletableFuture<PullResult> second = park("*");

        admin.send(queue, List.of("wake up"));

        assertWokenBy("wake up", first);
        assertWokenBy("wake up", second);
    }

    @Test
    void aParkedPullWaitsForItsOwnTag() throws Exception {
        CompletableFuture<PullResult> pull = park("wanted");

        admin.sendTagged(queue, "unwanted");
        assertStaysParked(pull);
        admin.sendTagged(queue, "wanted");

        assertWokenBy("wanted", pull);
    }

    @Test
    void aParkedPullDoesNotHoldUpItsConnection() throws Exception {
        CompletableFuture<PullResult> pull = park("*");

        assertEquals(PullStatus.NO_NEW_MSG, consumer.pull(queue, "*", 0, 32).getPullStatus());

        assertFalse(pull.isDone());
    }

    @Test
    void aParkedPullEndsEmptyWhenItsTimeIsUp() throws Exception {
        long suspendMillis = 1500;
        consumer.setBrokerSuspendMaxTimeMillis(suspendMillis);
        long start = System.currentTimeMillis();

        PullResult result = consumer.pullBlockIfNotFound(queue, "*", 0, 32);

        long waited = System.currentTimeMillis() - start;
        assertEquals(PullStatus.NO_NEW_MSG, result.getPullStatus());
        assertEquals(0, result.getNextBeginOffset());
        assertTrue(waited >= suspendMillis && waited < suspendMillis + PROMPTLY.toMillis(), "waited " + waited + " ms");
    }

    private CompletableFuture<PullResult> park(String tags) throws Exception {
        CompletableFuture<PullResult> pull = new CompletableFuture<>();
        consumer.pullBlockIfNotFound(queue, tags, 0, 32, new PullCallback() {
            @Override
            public void onSuccess(PullResult result) {
                pull.complete(result);
            }

            @Override
            public void onException(Throwable failure) {
                pull.completeExceptionally(failure);
            }
        });
        assertStaysParked(pull);
        return pull;
    }

    private static void assertStaysParked(CompletableFuture<PullResult> pull) {
        assertThrows(TimeoutException.class, () -> pull.get(500, MILLISECONDS));
    }

    private static void assertWokenBy(String body, CompletableFuture<PullResult> pull) throws Exception {
        PullResult result = pull.get(PROMPTLY.toMillis(), MILLISECONDS);
        assertEquals(PullStatus.FOUND, result.getPullStatus());
        assertEquals(List.of(body), bodies(result.getMsgFoundList()));
    }
}
