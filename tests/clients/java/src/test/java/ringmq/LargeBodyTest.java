package ringmq;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static ringmq.harness.Codes.assertRefused;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Messages.body;
import static ringmq.harness.Messages.message;

import java.util.List;
import java.util.Random;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import ringmq.harness.Codes;
import ringmq.harness.SharedBrokerTest;

class LargeBodyTest extends SharedBrokerTest {
    private static final int MAX_MESSAGE_SIZE = 4 << 20;

    @BeforeEach
    void createTopic() throws Exception {
        admin.createTopic(topic, 1);
    }

    @Test
    void aCompressedBodyIsStoredSmallAndComesBackWhole() throws Exception {
        String repetitive = "the client compresses this. ".repeat(10_000);

        admin.send(queue, List.of(repetitive));

        MessageExt stored = admin.read(queue, 1).get(0);
        assertEquals(repetitive, body(stored));
        assertTrue(stored.getStoreSize() < repetitive.length() / 10, "stored size " + stored.getStoreSize());
    }

    @Test
    void bodiesOfTheLargestSizeComeBackWhole() throws Exception {
        // Together they pass the 16 MiB that a client accepts in one response.
        int count = 5;
        DefaultMQProducer producer = uncompressingProducer();
        for (int seed = 0; seed < count; seed++) {
            producer.send(new Message(topic, noise(seed, MAX_MESSAGE_SIZE)), queue);
        }

        List<MessageExt> stored = admin.read(queue, count);

        for (int seed = 0; seed < count; seed++) {
            assertArrayEquals(noise(seed, MAX_MESSAGE_SIZE), stored.get(seed).getBody());
        }
    }

    @Test
    void aBodyOneByteTooLargeIsRefusedAndTheProducerCarriesOn() throws Exception {
        DefaultMQProducer producer = uncompressingProducer();
        producer.setMaxMessageSize(2 * MAX_MESSAGE_SIZE);

        assertRefused(Codes.MESSAGE_ILLEGAL,
            () -> producer.send(new Message(topic, noise(0, MAX_MESSAGE_SIZE + 1)), queue));

        producer.send(message(topic, "small"), queue);
        assertEquals(List.of("small"), bodies(admin.read(queue, 1)));
    }

    private DefaultMQProducer uncompressingProducer() throws MQClientException {
        DefaultMQProducer producer = clients.producer();
        producer.setCompressMsgBodyOverHowmuch(Integer.MAX_VALUE);
        return producer;
    }

    private static byte[] noise(long seed, int length) {
        byte[] bytes = new byte[length];
        new Random(seed).nextBytes(bytes);
        return bytes;
    }
}
