package ringmq;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static ringmq.harness.Messages.body;
import static ringmq.harness.Messages.message;
import static ringmq.harness.Messages.offsetId;
import static ringmq.harness.Messages.queue;

import java.util.List;
import java.util.Map;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageDecoder;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageId;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import ringmq.harness.Broker;
import ringmq.harness.Codes;
import ringmq.harness.RawConnection;
import ringmq.harness.SharedBrokerTest;

class MessageFieldsTest extends SharedBrokerTest {
    @BeforeEach
    void createTopic() throws Exception {
        admin.createTopic(topic, 3);
    }

    @Test
    void whatTheProducerSetComesBackUnchanged() throws Exception {
        byte[] everyByte = new byte[256];
        for (int i = 0; i < everyByte.length; i++) {
            everyByte[i] = (byte) i;
        }
        Map<String, String> properties = Map.of(
            "plain", "value",
            "città", "東京 🚀",
            "escaped", "\"quoted\" back\\slash /\n\ttabbed",
            "long", "x".repeat(10_000));
        Message sent = new Message(topic, "étiquette", "order-1 ключ", -123_456_789, everyByte, true);
        properties.forEach(sent::putUserProperty);

        admin.send(queue, sent);

        MessageExt stored = admin.read(queue, 1).get(0);
        assertEquals(topic, stored.getTopic());
        assertArrayEquals(everyByte, stored.getBody());
        assertEquals("étiquette", stored.getTags());
        assertEquals("order-1 ключ", stored.getKeys());
        assertEquals(-123_456_789, stored.getFlag());
        properties.forEach((name, value) -> assertEquals(value, stored.getUserProperty(name), name));
    }

    @Test
    void theBrokerRecordsWhereAndWhenItStoredAMessage() throws Exception {
        MessageQueue last = queue(topic, 2);
        admin.send(last, List.of("earlier"));
        long before = System.currentTimeMillis();
        admin.send(last, List.of("123456789"));
        long after = System.currentTimeMillis();

        MessageExt stored = admin.read(last, 2).get(1);

        assertEquals(2, stored.getQueueId());
        assertEquals(1, stored.getQueueOffset());
        assertEquals(broker.socketAddress(), stored.getStoreHost());
        assertEquals(Broker.CLUSTER, stored.getProperty("CLUSTER"));
        List<Long> times = List.of(before, stored.getBornTimestamp(), stored.getStoreTimestamp(), after);
        assertEquals(times.stream().sorted().toList(), times, "before, born, stored, after");
        // The standard check value of CRC-32, less its top bit.
        assertEquals(0xCBF43926 & Integer.MAX_VALUE, stored.getBodyCRC());
        assertEquals(0, stored.getSysFlag());
        assertEquals(0, stored.getReconsumeTimes());
        assertEquals(0, stored.getPreparedTransactionOffset());
    }

    @Test
    void producerAndConsumerSeeTheSameIds() throws Exception {
        admin.send(queue, List.of("earlier"));
        SendResult sent = admin.send(queue, message(topic, "identified"));

        List<MessageExt> stored = admin.read(queue, 2);

        assertEquals(sent.getMsgId(), stored.get(1).getMsgId());
        assertEquals(sent.getOffsetMsgId(), offsetId(stored.get(1)));
        MessageId decoded = MessageDecoder.decodeMessageId(sent.getOffsetMsgId());
        assertEquals(broker.socketAddress(), decoded.getAddress());
        assertEquals(stored.get(1).getCommitLogOffset(), decoded.getOffset());
        assertNotEquals(offsetId(stored.get(0)), offsetId(stored.get(1)));
    }

    @Test
    void theBornHostIsTheSendersSocketAndTheBornTimeIsItsClaim() throws Exception {
        RawConnection sender = clients.rawConnection();

        RemotingCommand response = sender.call(Codes.SEND_MESSAGE, Map.of(
            "producerGroup", group, "topic", topic, "defaultTopic", "TBW102", "defaultTopicQueueNums", 4,
            "queueId", 0, "sysFlag", 0, "bornTimestamp", 1_234_567_890_123L, "flag", 0,
            "properties", "TAGS\u0001raw\u0002", "reconsumeTimes", 2), "long field names");

        assertEquals(Codes.SUCCESS, response.getCode(), response.getRemark());
        MessageExt stored = admin.read(queue, 1).get(0);
        assertEquals("long field names", body(stored));
        assertEquals("raw", stored.getTags());
        assertEquals(sender.localAddress(), stored.getBornHost());
        assertEquals(1_234_567_890_123L, stored.getBornTimestamp());
        assertEquals(2, stored.getReconsumeTimes());
    }
}
