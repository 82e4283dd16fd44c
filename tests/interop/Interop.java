import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.List;
import java.util.Properties;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.impl.MQClientAPIImpl;
import org.apache.rocketmq.client.impl.MQClientManager;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;

/** Takes one topic through a migration from a RocketMQ broker to a RingMQ one. See ./run. */
public final class Interop {
    private static final long PATIENCE_MILLIS = 30_000;
    private static final String TOPIC = "orders";
    private static final int MESSAGES = 20;

    /** The stock client, on one name server only. */
    private record Client(String nameServer, DefaultMQProducer producer) {
        static Client start(String nameServer) throws Exception {
            DefaultMQProducer producer = new DefaultMQProducer("producers");
            producer.setNamesrvAddr(nameServer);
            producer.setInstanceName("producer-" + nameServer.hashCode());
            producer.setSendMsgTimeout((int) PATIENCE_MILLIS);
            producer.start();
            return new Client(nameServer, producer);
        }

        MQClientAPIImpl api() {
            return MQClientManager.getInstance().getOrCreateMQClientInstance(producer).getMQClientAPIImpl();
        }

        /** Each group, as name:queues:permission. */
        Set<String> route(String topic) throws Exception {
            Set<String> groups = new TreeSet<>();
            api().getTopicRouteInfoFromNameServer(topic, PATIENCE_MILLIS).getQueueDatas().forEach(queues ->
                groups.add(queues.getBrokerName() + ":" + queues.getReadQueueNums() + ":" + queues.getPerm()));
            return groups;
        }
    }

    private static List<Client> clients;

    private Interop() {
    }

    public static void main(String[] args) {
        try {
            String[] nameServers = args[0].split(";");
            clients = List.of(Client.start(nameServers[0]), Client.start(nameServers[1]));
            migrate(args[1], args[2], ProcessHandle.of(Long.parseLong(args[3])).orElseThrow());
        } catch (Throwable failure) {
            failure.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }

    private static void migrate(String ours, String stock, ProcessHandle ourProcess) throws Exception {
        createTopic(stock, TOPIC, 2);
        createTopic(ours, TOPIC, 1);
        createTopic(ours, TOPIC, 3);
        awaitRoute(TOPIC, "ours:3:6", "stock:2:6");
        for (Client client : clients) {
            exchange(client);
        }

        // RocketMQ 5's own name server cannot read this form.
        configure(stock, "compressedRegister", true);
        createTopic(stock, "compressed", 5);
        await("a compressed registration", Set.of("stock:5:6"), () -> clients.get(0).route("compressed"));
        configure(stock, "compressedRegister", false);
        configure(stock, "enableSingleTopicRegister", true);
        createTopic(stock, "single", 5);
        awaitRoute("single", "stock:5:6");

        for (Client client : clients) {
            client.api().wipeWritePermOfBroker(client.nameServer(), "stock", PATIENCE_MILLIS);
        }
        awaitRoute(TOPIC, "ours:3:6", "stock:2:4");
        ourProcess.destroy();
        awaitRoute(TOPIC, "stock:2:4");
    }

    /** Sends to both groups, and consumes from both. */
    private static void exchange(Client client) throws Exception {
        String tag = "tag" + clients.indexOf(client);
        Set<String> sent = new TreeSet<>();
        Set<String> groups = new TreeSet<>();
        for (int number = 0; number < MESSAGES; number++) {
            String body = tag + "-" + number;
            groups.add(client.producer().send(new Message(TOPIC, tag, body.getBytes(UTF_8)))
                .getMessageQueue().getBrokerName());
            sent.add(body);
        }
        await("groups sent to through " + client.nameServer(), Set.of("ours", "stock"), () -> groups);

        Set<String> received = ConcurrentHashMap.newKeySet();
        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer("group-" + tag);
        consumer.setNamesrvAddr(client.nameServer());
        consumer.setInstanceName("consumer-" + tag);
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        // A stock broker refuses pulls while it has missed a heartbeat, which a starting client may skip.
        consumer.setHeartbeatBrokerInterval(1000);
        consumer.subscribe(TOPIC, tag);
        consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
            messages.forEach(message -> received.add(new String(message.getBody(), UTF_8)));
            return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
        });
        consumer.start();
        await("messages consumed through " + client.nameServer(), sent, () -> received);
    }

    private static void configure(String broker, String key, boolean value) throws Exception {
        Properties setting = new Properties();
        setting.setProperty(key, String.valueOf(value));
        clients.get(0).api().updateBrokerConfig(broker, setting, PATIENCE_MILLIS);
    }

    private static void createTopic(String broker, String topic, int queues) throws Exception {
        clients.get(0).api().createTopic(broker, "TBW102", new TopicConfig(topic, queues, queues), PATIENCE_MILLIS);
    }

    private static void awaitRoute(String topic, String... groups) throws Exception {
        for (Client client : clients) {
            await(topic + " on " + List.of(groups) + " at " + client.nameServer(), Set.of(groups),
                () -> client.route(topic));
        }
    }

    private static void await(String what, Object expected, Callable<Object> probe) throws InterruptedException {
        long deadline = System.currentTimeMillis() + PATIENCE_MILLIS;
        Object found;
        do {
            try {
                found = probe.call();
            } catch (Exception refusal) {
                found = refusal;
            }
            if (expected.equals(found)) {
                System.out.println("ok: " + what);
                return;
            }
            Thread.sleep(50);
        } while (System.currentTimeMillis() < deadline);
        throw new AssertionError(what + ": expected " + expected + ", but found " + found);
    }
}
