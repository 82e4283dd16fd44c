package ringmq;

import static org.apache.rocketmq.client.producer.LocalTransactionState.UNKNOW;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Messages.body;
import static ringmq.harness.Messages.deadLetterQueue;
import static ringmq.harness.Messages.message;
import static ringmq.harness.Messages.queue;
import static ringmq.harness.Messages.with;
import static ringmq.harness.Waits.eventually;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import ringmq.harness.QuickBrokerTest;
import ringmq.harness.TransactionProducer;

/** The features that derive names from a topic or a group, when those have a namespace's prefix. */
@SuppressWarnings("deprecation") // namespaces as a prefix
class NamespaceTest extends QuickBrokerTest {
    private static final String NAMESPACE = "east";

    @BeforeEach
    void createTopic() throws Exception {
        admin.createTopic(prefixed(topic), 1);
    }

    @Test
    void retriesAndDeadLettersStayInTheNamespace() throws Exception {
        admin.createRetryTopic(prefixed(group));
        admin.send(queue(prefixed(topic), 0), List.of("m"));
        DefaultMQPushConsumer client = new DefaultMQPushConsumer(group);
        client.setNamespace(NAMESPACE);
        client.setMaxReconsumeTimes(1);
        client.subscribe(topic, "*");
        List<String> topicsSeen = new CopyOnWriteArrayList<>();

        clients.start(client, message -> {
            topicsSeen.add(message.getTopic());
            return false;
        });

        MessageExt dead = admin.read(deadLetterQueue(prefixed(group)), 1).get(0);
        assertEquals(List.of("m", prefixed(topic)), List.of(body(dead), dead.getProperty("RETRY_TOPIC")));
        assertEquals(List.of(topic, topic), topicsSeen);
    }

    @Test
    void aTransactionIsCheckedWithinItsNamespace() throws Exception {
        TransactionProducer outsider = clients.transactionProducer(group, prefixed(topic));
        TransactionMQProducer client = new TransactionMQProducer(group);
        client.setNamespace(NAMESPACE);
        TransactionProducer producer = clients.transactionProducer(client, prefixed(topic));
        producer.commitWhenChecked();

        producer.send(with(message(topic, "m"), "KEYS", "k"), UNKNOW);

        assertEquals(List.of("m"), bodies(admin.read(queue(prefixed(topic), 0), 1)));
        assertEquals(topic, producer.checks().get(0).message().getTopic());
        assertEquals(List.of(), outsider.checks());
        eventually(() -> assertEquals(List.of("m"), bodies(admin.findByKey(prefixed(topic), "k"))));
    }

    private static String prefixed(String name) {
        return NAMESPACE + "%" + name;
    }
}
