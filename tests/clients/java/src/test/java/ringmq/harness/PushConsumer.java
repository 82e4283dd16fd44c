package ringmq.harness;

import static org.junit.jupiter.api.Assertions.assertTrue;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Waits.eventually;

import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Predicate;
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
    /** One call of the listener. The count is copied, since an orderly consumer raises it in place. */
    public record Delivery(MessageExt message, int reconsumeTimes, long millis) {
    }

    private final DefaultMQPushConsumer client;
    private final Predicate<MessageExt> handler;
    private final List<Delivery> deliveries = new CopyOnWriteArrayList<>();

    PushConsumer(DefaultMQPushConsumer client, boolean orderly, Predicate<MessageExt> handler)
        throws MQClientException {
        this.client = client;
        this.handler = handler;
        if (orderly) {
            client.registerMessageListener((MessageListenerOrderly) (messages, context) -> handle(messages)
                ? ConsumeOrderlyStatus.SUCCESS : ConsumeOrderlyStatus.SUSPEND_CURRENT_QUEUE_A_MOMENT);
        } else {
            listenConcurrently();
        }
        client.start();
    }

    private void listenConcurrently() {
        // One thread, so that the order of arrival is the order of the pulls.
        client.setConsumeThreadMin(1);
        client.setConsumeThreadMax(1);
        client.registerMessageListener((MessageListenerConcurrently) (messages, context) -> handle(messages)
            ? ConsumeConcurrentlyStatus.CONSUME_SUCCESS : ConsumeConcurrentlyStatus.RECONSUME_LATER);
    }

    private boolean handle(List<MessageExt> messages) {
        long now = System.currentTimeMillis();
        messages.forEach(message -> deliveries.add(new Delivery(message, message.getReconsumeTimes(), now)));
        return messages.stream().allMatch(handler);
    }

    public String clientId() {
        return client.buildMQClientId();
    }

    String instanceName() {
        return client.getInstanceName();
    }

    public List<MessageExt> received() {
        return deliveries.stream().map(Delivery::message).toList();
    }

    public List<Delivery> deliveries() {
        return List.copyOf(deliveries);
    }

    public List<Integer> reconsumeTimes() {
        return deliveries.stream().map(Delivery::reconsumeTimes).toList();
    }

    /** Waits for at least this many messages, and returns all so far. */
    public List<MessageExt> await(int count) {
        eventually(() -> assertTrue(deliveries.size() >= count, () -> "received only " + bodies(received())));
        return received();
    }

    @SuppressWarnings("deprecation") // 4.8.0 has no other view of a consumer's share
    public Set<Integer> ownedQueueIds(String topic) {
        return client.getDefaultMQPushConsumerImpl().getRebalanceImpl().getProcessQueueTable().keySet().stream()
            .filter(queue -> queue.getTopic().equals(topic))
            .map(MessageQueue::getQueueId)
            .collect(Collectors.toSet());
    }

    /** Does now what an orderly consumer does every 20 s. */
    @SuppressWarnings("deprecation")
    public void renewLocks() {
        client.getDefaultMQPushConsumerImpl().getRebalanceImpl().lockAll();
    }

    /** Does now what a consumer does every 5 s. The broker sends no answer. */
    @SuppressWarnings("deprecation")
    public void commitOffsets() {
        client.getDefaultMQPushConsumerImpl().persistConsumerOffset();
    }

    public void shutdown() {
        client.shutdown();
    }
}
