package ringmq.harness;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static ringmq.harness.Messages.body;
import static ringmq.harness.Waits.PATIENCE;
import static ringmq.harness.Waits.within;

import java.util.concurrent.CompletableFuture;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.exception.MQClientException;

/**
 * A push consumer that is stuck in the middle of a backlog. It has no pull in flight, which a 4.x client would
 * wait 30 s for after a kill, and it must pull most of the backlog after it is released.
 */
public final class StalledConsumer {
    private static final int MOST_CACHED = 4;

    private final CompletableFuture<Boolean> released = new CompletableFuture<>();
    private final PushConsumer consumer;

    /** Returns when the listener has been given this body. At least ten more must follow it in the queue. */
    @SuppressWarnings("deprecation") // 4.8.0 has no other view of what a consumer has cached
    public StalledConsumer(Clients clients, String group, String topic, String stallAt) throws MQClientException {
        DefaultMQPushConsumer client = new DefaultMQPushConsumer(group);
        client.subscribe(topic, "*");
        client.setPullThresholdForQueue(MOST_CACHED);
        client.setPullBatchSize(MOST_CACHED);
        CompletableFuture<Boolean> stalled = new CompletableFuture<>();
        consumer = clients.start(client, message -> {
            if (!body(message).equals(stallAt)) {
                return true;
            }
            stalled.complete(true);
            return released.completeOnTimeout(true, PATIENCE.toMillis(), MILLISECONDS).join();
        });
        within(PATIENCE).until(() -> stalled.isDone()
            && client.getDefaultMQPushConsumerImpl().getRebalanceImpl().getProcessQueueTable().values().stream()
                .anyMatch(cache -> cache.getMsgCount().get() > MOST_CACHED));
    }

    public PushConsumer release() {
        released.complete(true);
        return consumer;
    }
}
