package ringmq;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static ringmq.harness.Admin.READ_WRITE;
import static ringmq.harness.Messages.body;
import static ringmq.harness.Messages.message;
import static ringmq.harness.Messages.with;
import static ringmq.harness.Waits.eventually;

import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.Test;
import ringmq.harness.QuickBrokerTest;
import ringmq.harness.TopicShape;

/** The records that clients keep of a message's way, on a broker with traceTopicEnable. */
class TraceTest extends QuickBrokerTest {
    private static final String TRACE_TOPIC = "RMQ_SYS_TRACE_TOPIC";

    @Test
    void aMessagesTraceIsFoundByItsIdAndByItsKey() throws Exception {
        admin.createTopic(topic, 1);
        admin.awaitRoute(TRACE_TOPIC, new TopicShape(1, 1, READ_WRITE));
        String key = "key-" + topic;
        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer(group, true, TRACE_TOPIC);
        consumer.subscribe(topic, "*");

        String id = clients.start(new DefaultMQProducer(group, true, TRACE_TOPIC))
            .send(with(message(topic, "m"), "KEYS", key)).getMsgId();
        clients.start(consumer).await(1);

        Set<String> wholeWay = Set.of("Pub", "SubBefore", "SubAfter");
        eventually(() -> assertEquals(wholeWay, steps(admin.findByKey(TRACE_TOPIC, id), id)));
        eventually(() -> assertEquals(wholeWay, steps(admin.findByKey(TRACE_TOPIC, key), id)));
    }

    /** A trace message holds several entries. Each is a list of fields, and the first names the step. */
    private static Set<String> steps(List<MessageExt> traces, String id) {
        return traces.stream()
            .flatMap(trace -> Stream.of(body(trace).split("\u0002")))
            .map(entry -> List.of(entry.split("\u0001")))
            .filter(fields -> fields.contains(id))
            .map(fields -> fields.get(0))
            .collect(Collectors.toSet());
    }
}
