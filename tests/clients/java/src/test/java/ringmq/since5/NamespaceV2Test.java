package ringmq.since5;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Messages.message;

import java.util.List;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.junit.jupiter.api.Test;
import ringmq.harness.SharedBrokerTest;

/** The namespace that 5.x clients send as a header field, for a proxy to act on. */
class NamespaceV2Test extends SharedBrokerTest {
    @Test
    void theBrokerLeavesTheNamesAlone() throws Exception {
        admin.createTopic(topic, 1);
        DefaultMQProducer producer = new DefaultMQProducer(group);
        producer.setNamespaceV2("east");
        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer(group);
        consumer.setNamespaceV2("east");
        consumer.subscribe(topic, "*");

        clients.start(producer).send(message(topic, "m"));

        assertEquals(List.of("m"), bodies(clients.start(consumer).await(1)));
        assertEquals(List.of("m"), bodies(admin.read(queue, 1)));
    }
}
