package ringmq.harness;

import static org.junit.jupiter.api.Assertions.assertTrue;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Waits.eventually;

import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Collectors;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;

/** A running push consumer, and what it has been given. */
public final class PushConsumer {
    private final DefaultMQPushConsumer client;
    private final List<MessageExt> received = new CopyOnWriteArrayList<>();

    PushConsumer(DefaultMQPushConsumer client, boolean orderly) throws MQClientException {
        this.client = client;
        if (orderly) {
            client.registerMessageListener((MessageListenerOrderly) (messages, context) -> {
                received.addAll(messages);
                return ConsumeOrderlyStatus.SUCCESS;
            });
        } else {
            listenConcurrently();
        }
        client.start();
    }

    private void listenConcurrently() {
        // One thread, so that the order of arrival is the order of the pulls.
        client.setConsumeThreadMin(1);
        client.setConsumeThreadMax(1);
        client.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
            received.addAll(messages);
            return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
        });
    }

    public String clientId() {
        return client.buildMQClientId();
    }

    String instanceName() {
        return client.getInstanceName();
    }

    public List<MessageExt> received() {
        return List.copyOf(received);
    }

    /** Waits for at least this many messages, and returns all so far. */
    public List<MessageExt> await(int count) {
        eventually(() -> assertTrue(received.size() >= count, () -> "received only " + bodies(received)));
        return received();
    }

    @SuppressWarnings("deprecation") // 4.8.0 has no other view of a consumer's share
    public Set<Integer> ownedQueueIds(String topic) {
        return client.getDefaultMQPushConsumerImpl().getRebalanceImpl().getProcessQueueTable().keySet().stream()
            .filter(queue -> queue.getTopic().equals(topic))
            .map(MessageQueue::getQueueId)
            .collect(Collectors.toSet());
    }

    public void shutdown() {
        client.shutdown();
    }
}
