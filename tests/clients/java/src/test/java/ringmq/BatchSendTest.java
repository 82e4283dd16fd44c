package ringmq;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Messages.body;
import static ringmq.harness.Messages.queueOffsets;

import java.util.ArrayList;
import java.util.List;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.common.UtilAll;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageClientIDSetter;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import ringmq.harness.Messages;
import ringmq.harness.RingMqOnly;
import ringmq.harness.SharedBrokerTest;

class BatchSendTest extends SharedBrokerTest {
    private static final int SIZE = 3;

    private final List<Message> batch = new ArrayList<>();
    private SendResult result;
    private List<MessageExt> stored;

    @BeforeEach
    void sendABatchAfterOneMessage() throws Exception {
        admin.createTopic(topic, 1);
        admin.send(queue, List.of("earlier"));
        for (int i = 0; i < SIZE; i++) {
            Message member = new Message(topic, "tag" + i, "key" + i, 100 + i, ("body" + i).getBytes(UTF_8), true);
            member.putUserProperty("città", "東京" + i);
            batch.add(member);
        }
        result = clients.producer().send(batch, queue);
        stored = admin.read(queue, 1 + SIZE).subList(1, 1 + SIZE);
    }

    @Test
    void membersTakeConsecutiveOffsetsAndTheResultNamesThemAll() {
        assertEquals(SendStatus.SEND_OK, result.getSendStatus());
        assertEquals(1, result.getQueueOffset());
        assertEquals(List.of(1L, 2L, 3L), queueOffsets(stored));
        assertEquals(stored.stream().map(Messages::offsetId).toList(), List.of(result.getOffsetMsgId().split(",")));
    }

    @Test
    void eachMemberKeepsItsOwnFields() {
        for (int i = 0; i < SIZE; i++) {
            MessageExt member = stored.get(i);
            assertEquals("body" + i, body(member));
            assertEquals("tag" + i, member.getTags());
            assertEquals("key" + i, member.getKeys());
            assertEquals(100 + i, member.getFlag());
            assertEquals("東京" + i, member.getUserProperty("città"));
            assertEquals(UtilAll.crc32(member.getBody()), member.getBodyCRC());
        }
    }

    @Test
    void aTagSubscriptionPicksOneMemberOut() throws Exception {
        assertEquals(List.of("body1"), bodies(clients.pushConsumer(group, topic, "tag1").await(1)));
    }

    @Test
    @RingMqOnly
    void eachMemberKeepsItsOwnUniqueKey() {
        assertEquals(batch.stream().map(MessageClientIDSetter::getUniqID).toList(),
            stored.stream().map(MessageExt::getMsgId).toList());
    }
}
