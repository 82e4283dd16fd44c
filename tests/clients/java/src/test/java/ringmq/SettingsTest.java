package ringmq;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static ringmq.harness.Admin.READ_WRITE;
import static ringmq.harness.Codes.assertRefused;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Messages.message;
import static ringmq.harness.Messages.queue;

import java.util.List;
import org.apache.rocketmq.client.common.ClientErrorCode;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageQueue;
import org.junit.jupiter.api.Test;
import ringmq.harness.Codes;
import ringmq.harness.OwnBrokerTest;
import ringmq.harness.TopicShape;

class SettingsTest extends OwnBrokerTest {
    @Test
    void withAutoCreationOffOnlyCreatedTopicsTakeMessages() throws Exception {
        startBroker("--autoCreateTopicEnable", "false");
        admin.createTopic(topic, 1);
        String unknown = topic + "-unknown";
        DefaultMQProducer producer = clients.producer();

        producer.send(message(topic, "taken"));

        assertRefused(Codes.NO_TOPIC, () -> admin.route("TBW102"));
        assertRefused(ClientErrorCode.NOT_FOUND_TOPIC_EXCEPTION, () -> producer.send(message(unknown, "no route")));
        // Naming a queue skips the route, so this one reaches the broker.
        assertRefused(Codes.NO_TOPIC, () -> producer.send(message(unknown, "refused"), queue(unknown, 0)));
        assertRefused(Codes.NO_TOPIC, () -> admin.route(unknown));
        assertEquals(List.of("taken"), bodies(admin.read(queue, 1)));
    }

    @Test
    void theBrokerTakesItsNamesAndLimitsFromItsSettings() throws Exception {
        startBroker("--brokerName", "east-1", "--brokerClusterName", "East",
            "--defaultTopicQueueNums", "2", "--maxMessageSize", "1000");
        DefaultMQProducer producer = clients.producer();

        MessageQueue used = producer.send(new Message(topic, new byte[1000])).getMessageQueue();

        assertEquals("east-1", used.getBrokerName());
        admin.awaitRoute(topic, new TopicShape(2, 2, READ_WRITE));
        assertRefused(Codes.MESSAGE_ILLEGAL, () -> producer.send(new Message(topic, new byte[1001]), used));
        assertEquals("East", admin.read(used, 1).get(0).getProperty("CLUSTER"));
    }
}
