package ringmq.harness;

import static ringmq.harness.Waits.PATIENCE;
import static ringmq.harness.Waits.within;

import java.io.IOException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.client.consumer.DefaultLitePullConsumer;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.impl.MQClientManager;
import org.apache.rocketmq.client.impl.factory.MQClientInstance;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;

/**
 * Starts stock clients and remembers to shut them down. Each gets connections of its own, as if
 * it were a separate program, and keeps the client's default timers unless told how often to fetch routes.
 */
@SuppressWarnings("deprecation") // DefaultMQPullConsumer
public final class Clients {
    private static final AtomicInteger INSTANCES = new AtomicInteger();

    private final Supplier<Broker> master;
    private final Supplier<String> nameServers;
    private final int routePollMillis;
    private final List<Runnable> shutdowns = new CopyOnWriteArrayList<>();

    Clients(Broker broker) {
        this(() -> broker, broker::nameServerAddress, new ClientConfig().getPollNameServerInterval());
    }

    Clients(Supplier<Broker> master, Supplier<String> nameServers, int routePollMillis) {
        this.master = master;
        this.nameServers = nameServers;
        this.routePollMillis = routePollMillis;
    }

    Broker master() {
        return master.get();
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

    /** Makes the broker know a producer now. Left alone, its first heartbeat can be 30 s away. */
    public void announce(DefaultMQProducer producer, String topic) {
        MQClientInstance instance = instanceOf(producer);
        within(PATIENCE).ignoreException(MQBrokerException.class).until(() -> {
            instance.updateTopicRouteInfoFromNameServer(topic);
            instance.sendHeartbeatToAllBrokerWithLock();
            return instance.getMQClientAPIImpl()
                .getProducerConnectionList(master().address(), producer.getProducerGroup(), PATIENCE.toMillis())
                .getConnectionSet().stream().anyMatch(known -> known.getClientId().equals(instance.getClientId()));
        });
    }

    /** A producer that the broker can reach for a check. */
    public TransactionProducer transactionProducer(String group, String topic) throws MQClientException {
        return transactionProducer(new TransactionMQProducer(group), topic);
    }

    public TransactionProducer transactionProducer(TransactionMQProducer client, String topic)
        throws MQClientException {
        TransactionProducer producer = new TransactionProducer(client);
        announce(start(client), topic);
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
        return start(consumer, message -> true);
    }

    /** The consumer asks to be given again what the handler returns false for. */
    public PushConsumer start(DefaultMQPushConsumer consumer, Predicate<MessageExt> handler)
        throws MQClientException {
        adopt(consumer, consumer::shutdown);
        return new PushConsumer(consumer, false, handler);
    }

    /** It is not yet subscribed or started. */
    public static DefaultMQPushConsumer broadcaster(String group) throws Exception {
        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer(group);
        // The enum's package differs between versions.
        Class<?> model = consumer.getMessageModel().getClass();
        consumer.getClass().getMethod("setMessageModel", model)
            .invoke(consumer, model.getField("BROADCASTING").get(null));
        return consumer;
    }

    /** Reads from the first message, since it has no offsets on the broker. */
    public PushConsumer broadcastConsumer(String group, String topic) throws Exception {
        DefaultMQPushConsumer consumer = broadcaster(group);
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        consumer.subscribe(topic, "*");
        return start(consumer);
    }

    public PushConsumer orderlyConsumer(String group, String topic) throws MQClientException {
        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer(group);
        consumer.subscribe(topic, "*");
        return startOrderly(consumer, message -> true);
    }

    public PushConsumer startOrderly(DefaultMQPushConsumer consumer, Predicate<MessageExt> handler)
        throws MQClientException {
        adopt(consumer, consumer::shutdown);
        return new PushConsumer(consumer, true, handler);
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
        RawConnection connection = new RawConnection(master().socketAddress());
        shutdowns.add(connection::close);
        return connection;
    }

    static MQClientInstance instanceOf(ClientConfig client) {
        return MQClientManager.getInstance().getOrCreateMQClientInstance(client);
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
        client.setNamesrvAddr(nameServers.get());
        client.setPollNameServerInterval(routePollMillis);
        client.setInstanceName("client-" + INSTANCES.incrementAndGet());
        shutdowns.add(shutdown);
    }
}
