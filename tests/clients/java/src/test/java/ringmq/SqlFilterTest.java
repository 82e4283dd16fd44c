package ringmq;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static ringmq.harness.Codes.assertRefused;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Messages.message;
import static ringmq.harness.Messages.numbered;
import static ringmq.harness.Waits.PATIENCE;
import static ringmq.harness.Waits.within;

import java.util.List;
import java.util.Map;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.MessageSelector;
import org.apache.rocketmq.client.consumer.PullResult;
import org.apache.rocketmq.client.impl.MQClientManager;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import ringmq.harness.Broker;
import ringmq.harness.Codes;
import ringmq.harness.PushConsumer;
import ringmq.harness.RingMqOnly;
import ringmq.harness.SharedBrokerTest;

/** Subscriptions that select by a message's properties. */
@SuppressWarnings("deprecation") // DefaultMQPullConsumer
class SqlFilterTest extends SharedBrokerTest {
    @BeforeEach
    void sendOrders() throws Exception {
        admin.createTopic(topic, 1);
        admin.send(queue, order("cheap", "paid", "price", "3"));
        admin.send(queue, order("dear", "paid", "price", "70", "city", "Hangzhou"));
        admin.send(queue, order("odd", "open", "price", "n/a", "city", "杭州"));
        admin.send(queue, order("free", "open"));
    }

    @Test
    void selectorsFollowRocketMqsGrammarAndNullLogic() throws Exception {
        Map<String, List<String>> selected = Map.of(
            "price > 5", List.of("dear"),
            "not (price > 5)", List.of("cheap"),
            "price between 3 and 70 and TAGS = 'paid'", List.of("cheap", "dear"),
            "price is null or price = 3", List.of("cheap", "free"),
            "city in ('杭州', 'Paris')", List.of("odd"),
            "city not in ('杭州')", List.of("dear"),
            "city <> 'Hangzhou'", List.of("odd"),
            "price >= 3.5 /* dear */", List.of("dear"),
            "city startswith 'Hang' or city not contains 'g'", List.of("dear", "odd"));
        DefaultMQPullConsumer consumer = puller();

        for (var entry : selected.entrySet()) {
            PullResult result = consumer.pull(queue, MessageSelector.bySql(entry.getKey()), 0, 32);
            assertEquals(entry.getValue(), bodies(result.getMsgFoundList()), entry.getKey());
            assertEquals(4, result.getNextBeginOffset());
        }
    }

    @Test
    @RingMqOnly
    void likeMatchesPatterns() throws Exception {
        PullResult result = puller().pull(queue, MessageSelector.bySql("city like '_州'"), 0, 32);

        assertEquals(List.of("odd"), bodies(result.getMsgFoundList()));
    }

    @Test
    void aPushConsumerGetsOnlyWhatItSelectsHoweverFarApart() throws Exception {
        DefaultMQProducer producer = clients.producer();
        for (int i = 0; i < 6; i++) {
            producer.send(numbered("filler", 500).stream().map(body -> order(body, "open")).toList(), queue);
        }
        admin.send(queue, order("late", "paid", "price", "6"));
        PushConsumer consumer = clients.start(selecting("price > 5"));
        assertEquals(List.of("dear", "late"), bodies(consumer.await(2)));

        admin.send(queue, order("unwanted", "paid", "price", "5"));
        admin.send(queue, order("live", "paid", "price", "9"));
        assertEquals(List.of("dear", "late", "live"), bodies(consumer.await(3)));
    }

    @Test
    void aConsumerWithAWrongSelectorDoesNotStart() throws Exception {
        DefaultMQPushConsumer consumer = selecting("price > 'five'");

        assertRefused(Codes.BAD_FILTER, () -> clients.start(consumer));
    }

    @Test
    @RingMqOnly
    void trailingTextIsRefusedWithItsPosition() throws Exception {
        DefaultMQPushConsumer consumer = selecting("price > 5 city = 'Paris'");

        Exception refusal = assertThrows(Exception.class, () -> clients.start(consumer));
        assertTrue(refusal.getMessage().contains("at character 11"), refusal.getMessage());
    }

    /** The client sends a selector only once a heartbeat has told it the broker's version. */
    private DefaultMQPullConsumer puller() throws Exception {
        DefaultMQPullConsumer consumer = clients.pullConsumer(group);
        consumer.pull(queue, "*", 0, 1);
        var instance = MQClientManager.getInstance().getOrCreateMQClientInstance(consumer);
        within(PATIENCE).until(() -> {
            instance.sendHeartbeatToAllBrokerWithLock();
            return instance.findBrokerAddressInSubscribe(Broker.NAME, 0, true).getBrokerVersion() > 0;
        });
        return consumer;
    }

    private DefaultMQPushConsumer selecting(String selector) throws Exception {
        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer(group);
        consumer.subscribe(topic, MessageSelector.bySql(selector));
        return consumer;
    }

    private Message order(String body, String tag, String... properties) {
        Message order = message(topic, body);
        order.setTags(tag);
        for (int i = 0; i < properties.length; i += 2) {
            order.putUserProperty(properties[i], properties[i + 1]);
        }
        return order;
    }
}
