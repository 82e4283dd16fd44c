package ringmq.harness;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static ringmq.harness.Messages.message;
import static ringmq.harness.Messages.retryQueue;
import static ringmq.harness.Messages.tagged;
import static ringmq.harness.Waits.PATIENCE;
import static ringmq.harness.Waits.eventually;
import static ringmq.harness.Waits.within;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.Set;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.consumer.PullResult;
import org.apache.rocketmq.client.consumer.PullStatus;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.impl.MQClientAPIImpl;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.common.constant.PermName;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;

/** Sets a broker up and looks at what it holds, through stock clients that outlive a single test. */
@SuppressWarnings("deprecation") // DefaultMQPullConsumer
public final class Admin {
    public static final int READ_WRITE = PermName.PERM_READ | PermName.PERM_WRITE;
    public static final long TIMEOUT_MILLIS = PATIENCE.toMillis();

    private static final int PULL_BATCH = 32;
    private static final int MOST_HITS = 64;

    private final Clients clients;
    private final DefaultMQProducer producer;
    private final DefaultMQPullConsumer reader;

    Admin(Broker broker) throws MQClientException {
        this(new Clients(broker));
    }

    Admin(Clients clients) throws MQClientException {
        this.clients = clients;
        producer = clients.producer();
        reader = clients.pullConsumer("readers");
    }

    /** The calls behind mqadmin. Take their results as var: the classes move between versions. */
    public MQClientAPIImpl api() {
        return Clients.instanceOf(producer).getMQClientAPIImpl();
    }

    public void createTopic(String topic, int queues) throws Exception {
        configureTopic(topic, new TopicShape(queues, queues, READ_WRITE));
    }

    /** A consumer that starts before its retry topic exists takes up to 20 s to find it. */
    public void createRetryTopic(String group) throws Exception {
        createTopic(retryQueue(group).getTopic(), 1);
    }

    /** Creates or changes a topic, and waits for its route to show that. */
    public void configureTopic(String topic, TopicShape shape) throws Exception {
        TopicConfig config = new TopicConfig(topic, shape.readQueues(), shape.writeQueues(), shape.permission());
        api().createTopic(clients.master().address(), "TBW102", config, TIMEOUT_MILLIS);
        awaitRoute(topic, shape);
    }

    public void awaitRoute(String topic, TopicShape expected) {
        within(PATIENCE).ignoreException(MQClientException.class)
            .untilAsserted(() -> assertEquals(expected, route(topic)));
    }

    public TopicShape route(String topic) throws Exception {
        var queues = api().getTopicRouteInfoFromNameServer(topic, TIMEOUT_MILLIS).getQueueDatas();
        assertEquals(1, queues.size(), "brokers in the route");
        return new TopicShape(queues.get(0).getReadQueueNums(), queues.get(0).getWriteQueueNums(),
            queues.get(0).getPerm());
    }

    /** Sends a message that the broker may hold back. */
    public SendResult submit(MessageQueue queue, Message message) throws Exception {
        SendResult result = producer.send(message, queue);
        assertEquals(SendStatus.SEND_OK, result.getSendStatus());
        return result;
    }

    /** Sends one message, and waits until a consumer could see it. */
    public SendResult send(MessageQueue queue, Message message) throws Exception {
        SendResult result = submit(queue, message);
        // RocketMQ acknowledges a message before it has indexed it.
        awaitLength(queue, result.getQueueOffset() + 1);
        return result;
    }

    public void send(MessageQueue queue, List<String> bodies) throws Exception {
        for (String body : bodies) {
            send(queue, message(queue.getTopic(), body));
        }
    }

    public void sendTagged(MessageQueue queue, String... tags) throws Exception {
        for (String tag : tags) {
            send(queue, tagged(queue.getTopic(), tag));
        }
    }

    public long maxOffset(MessageQueue queue) throws MQClientException {
        return reader.maxOffset(queue);
    }

    /** Waits for the queue to hold this many messages and no more, and returns them. */
    public List<MessageExt> read(MessageQueue queue, int count) throws Exception {
        awaitLength(queue, count);
        List<MessageExt> messages = readAll(queue);
        assertEquals(count, messages.size(), "messages in " + queue);
        return messages;
    }

    public List<MessageExt> readAll(MessageQueue queue) throws Exception {
        List<MessageExt> messages = new ArrayList<>();
        PullResult result = reader.pull(queue, "*", 0, PULL_BATCH);
        while (result.getPullStatus() == PullStatus.FOUND) {
            messages.addAll(result.getMsgFoundList());
            assertEquals(messages.size(), result.getNextBeginOffset(), "the offset after a pull");
            result = reader.pull(queue, "*", messages.size(), PULL_BATCH);
        }
        assertEquals(PullStatus.NO_NEW_MSG, result.getPullStatus());
        return messages;
    }

    /** The messages with a key and a store time in this range, oldest first. */
    public List<MessageExt> findByKey(String topic, String key, long begin, long end) throws Exception {
        try {
            return producer.queryMessage(topic, key, MOST_HITS, begin, end).getMessageList().stream()
                .sorted(Comparator.comparingLong(MessageExt::getStoreTimestamp)
                    .thenComparingLong(MessageExt::getQueueOffset))
                .toList();
        } catch (MQClientException none) {
            assertEquals(Codes.NO_MESSAGE, none.getResponseCode(), none.getErrorMessage());
            return List.of();
        }
    }

    public List<MessageExt> findByKey(String topic, String key) throws Exception {
        return findByKey(topic, key, 0, Long.MAX_VALUE);
    }

    /** Not through viewMessage, which first takes the id for an offset id and dials the address in it. */
    public MessageExt findByUniqueId(String topic, String id) throws Exception {
        return Clients.instanceOf(producer).getMQAdminImpl().queryMessageByUniqKey(topic, id);
    }

    /** Commits an offset, and waits for the broker's answer. */
    public static void commit(DefaultMQPullConsumer consumer, MessageQueue queue, long offset) throws Exception {
        // RocketMQ takes commits only from a group that it has met.
        consumer.pull(queue, "*", 0, 1);
        consumer.getOffsetStore().updateConsumeOffsetToBroker(queue, offset, false);
    }

    /** Where the broker says a group stands in a queue; empty when it answers "not found". */
    public OptionalLong committedOffset(String group, MessageQueue queue) throws Exception {
        RawConnection connection = clients.rawConnection();
        RemotingCommand response = connection.call(Codes.QUERY_CONSUMER_OFFSET,
            Map.of("consumerGroup", group, "topic", queue.getTopic(), "queueId", queue.getQueueId()));
        connection.close();
        if (response.getCode() == Codes.NOT_FOUND) {
            return OptionalLong.empty();
        }
        assertEquals(Codes.SUCCESS, response.getCode(), response.getRemark());
        return OptionalLong.of(Long.parseLong(response.getExtFields().get("offset")));
    }

    public void awaitCommitted(String group, MessageQueue queue, long offset) {
        eventually(() -> assertEquals(OptionalLong.of(offset), committedOffset(group, queue)));
    }

    /** The ids of a group's live consumers. */
    public Set<String> members(String group) throws Exception {
        try {
            return Set.copyOf(api().getConsumerIdListByGroup(clients.master().address(), group, TIMEOUT_MILLIS));
        } catch (MQBrokerException empty) {
            assertEquals(Codes.SYSTEM_ERROR, empty.getResponseCode(), "the code for a group with no members");
            return Set.of();
        }
    }

    void shutdown() {
        clients.shutDownAll();
    }

    private void awaitLength(MessageQueue queue, long length) {
        // The client throws until the name server routes a topic that a send has just created.
        within(PATIENCE).ignoreException(MQClientException.class).until(() -> maxOffset(queue) >= length);
    }
}
