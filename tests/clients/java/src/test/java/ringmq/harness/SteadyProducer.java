package ringmq.harness;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static ringmq.harness.Messages.message;
import static ringmq.harness.Waits.PATIENCE;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.remoting.exception.RemotingException;

/** Sends numbered messages in the background, through outages, and notes which were acknowledged. */
public final class SteadyProducer {
    private static final long PAUSE_MILLIS = 10;
    /** A 4.8.0 client waits this out for a send that was in flight when the broker died. */
    private static final long SEND_TIMEOUT_MILLIS = 3000;

    private final ScheduledExecutorService sender = Executors.newSingleThreadScheduledExecutor();
    private final Set<String> acknowledged = ConcurrentHashMap.newKeySet();
    private final AtomicInteger attempts = new AtomicInteger();

    public SteadyProducer(DefaultMQProducer producer, String topic) {
        sender.scheduleWithFixedDelay(() -> sendNext(producer, topic), 0, PAUSE_MILLIS, MILLISECONDS);
    }

    /** The bodies that the broker has promised to keep. */
    public Set<String> acknowledged() {
        return Set.copyOf(acknowledged);
    }

    public void stop() throws InterruptedException {
        sender.shutdown();
        assertTrue(sender.awaitTermination(PATIENCE.toMillis(), MILLISECONDS), "the last send never returned");
    }

    private void sendNext(DefaultMQProducer producer, String topic) {
        String body = "m" + attempts.getAndIncrement();
        try {
            if (producer.send(message(topic, body), SEND_TIMEOUT_MILLIS).getSendStatus() == SendStatus.SEND_OK) {
                acknowledged.add(body);
            }
        } catch (MQClientException | MQBrokerException | RemotingException outage) {
            // The broker promised nothing about this message, so it may or may not arrive.
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }
}
