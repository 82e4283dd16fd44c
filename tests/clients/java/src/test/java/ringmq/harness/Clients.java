package ringmq.harness;

import static ringmq.harness.Waits.PATIENCE;

import java.io.IOException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.client.consumer.DefaultLitePullConsumer;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.MessageQueue;

/**
 * Starts stock clients and remembers to shut them down. Each gets connections of its own, as if
 * it were a separate program, and keeps the client's default timers.
 */
@SuppressWarnings("deprecation") // DefaultMQPullConsumer
public final class Clients {
    private static final AtomicInteger INSTANCES = new AtomicInteger();

    private final Broker broker;
    private final List<Runnable> shutdowns = new CopyOnWriteArrayList<>();

    Clients(Broker broker) {
        this.broker = broker;
    }

    public DefaultMQProducer producer() throws MQClientException {
        return start(new DefaultMQProducer("producers"));
    }

    /** A producer in the consumer's program, as 4.8.0 has by default. */
    public DefaultMQProducer producerBeside(PushConsumer consumer) throws MQClientException {
        DefaultMQProducer producer = new DefaultMQProducer("producers");
        adopt(producer, producer::shutdown);
        producer.setInstanceName(consumer.instanceName());
        producer.start();
        return producer;
    }

    public <T extends DefaultMQProducer> T start(T producer) throws MQClientException {
        producer.setSendMsgTimeout((int) PATIENCE.toMillis());
        adopt(producer, producer::shutdown);
        producer.start();
        return producer;
    }

    public DefaultMQPullConsumer pullConsumer(String group) throws MQClientException {
        DefaultMQPullConsumer consumer = new DefaultMQPullConsumer(group);
        adopt(consumer, consumer::shutdown);
        consumer.start();
        return consumer;
    }

    public PushConsumer pushConsumer(String group, String topic, String tags) throws MQClientException {
        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer(group);
        consumer.subscribe(topic, tags);
        return start(consumer);
    }

    public PushConsumer start(DefaultMQPushConsumer consumer) throws MQClientException {
        adopt(consumer, consumer::shutdown);
        return new PushConsumer(consumer, false);
    }

    /** Reads from the first message, since it has no offsets on the broker. */
    public PushConsumer broadcastConsumer(String group, String topic) throws Exception {
        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer(group);
        // The enum's package differs between versions.
        Class<?> model = consumer.getMessageModel().getClass();
        consumer.getClass().getMethod("setMessageModel", model)
            .invoke(consumer, model.getField("BROADCASTING").get(null));
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        consumer.subscribe(topic, "*");
        return start(consumer);
    }

    public PushConsumer orderlyConsumer(String group, String topic) throws MQClientException {
        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer(group);
        consumer.subscribe(topic, "*");
        adopt(consumer, consumer::shutdown);
        return new PushConsumer(consumer, true);
    }

    public LitePullConsumer liteSubscriber(String group, String topic, String tags) throws MQClientException {
        DefaultLitePullConsumer consumer = new DefaultLitePullConsumer(group);
        consumer.subscribe(topic, tags);
        return start(consumer);
    }

    public LitePullConsumer liteAssignee(String group, MessageQueue queue) throws MQClientException {
        DefaultLitePullConsumer consumer = new DefaultLitePullConsumer(group);
        consumer.setAutoCommit(false);
        consumer.assign(List.of(queue));
        return start(consumer);
    }

    public RawConnection rawConnection() throws IOException {
        RawConnection connection = new RawConnection(broker.socketAddress());
        shutdowns.add(connection::close);
        return connection;
    }

    /** All at once, because a 5.x client takes up to three seconds to stop. */
    void shutDownAll() {
        CompletableFuture.allOf(shutdowns.stream()
            .map(shutdown -> CompletableFuture.runAsync(shutdown, task -> new Thread(task).start()))
            .toArray(CompletableFuture<?>[]::new)).join();
    }

    private LitePullConsumer start(DefaultLitePullConsumer consumer) throws MQClientException {
        adopt(consumer, consumer::shutdown);
        consumer.start();
        return new LitePullConsumer(consumer);
    }

    private void adopt(ClientConfig client, Runnable shutdown) {
        // Without an address, the client would ask a host on the internet for one.
        client.setNamesrvAddr(broker.nameServerAddress());
        client.setInstanceName("client-" + INSTANCES.incrementAndGet());
        shutdowns.add(shutdown);
    }
}
