package ringmq.spring;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.spring.annotation.ConsumeMode;
import org.apache.rocketmq.spring.annotation.RocketMQMessageListener;
import org.junit.jupiter.api.Test;

/** What becomes of a message whose listener throws. */
class RetryTest extends ApplicationTest {
    @RocketMQMessageListener(topic = TOPIC, consumerGroup = GROUP, maxReconsumeTimes = 2)
    static class Concurrent extends Inbox {
    }

    @Test
    void itIsRetriedLaterAndThenBecomesADeadLetter() {
        Inbox inbox = listen(Concurrent.class);

        String id = template.syncSend(topic + ":red", "poison").getMsgId();

        MessageExt dead = deadLetters().await(1).get(0).message();
        assertEquals(List.of(id, "red", topic),
            List.of(dead.getMsgId(), dead.getTags(), dead.getProperty("RETRY_TOPIC")));
        List<Inbox.Delivery> tries = inbox.await(3);
        assertEquals(List.of(0, 1, 2), tries.stream().map(each -> each.message().getReconsumeTimes()).toList());
        assertEquals(topic, tries.get(2).message().getTopic());
        assertTrue(tries.get(2).atMillis() - tries.get(1).atMillis() >= Broker.SHORT_DELAY.toMillis(), "too soon");
    }

    @RocketMQMessageListener(topic = TOPIC, consumerGroup = GROUP, maxReconsumeTimes = 2,
        consumeMode = ConsumeMode.ORDERLY, suspendCurrentQueueTimeMillis = 10)
    static class Orderly extends Inbox {
    }

    @Test
    void anOrderlyQueueMovesOnPastADeadLetter() {
        send("poison", "next");

        Inbox inbox = listen(Orderly.class);

        assertEquals("poison", deadLetters().bodies(1).get(0));
        assertEquals(List.of("poison", "poison", "poison", "next"), inbox.bodies(4));
    }

    private Inbox deadLetters() {
        awaitRoute("%DLQ%" + group, 1);
        return listen(Plain.class, "topic=%DLQ%" + group, "group=" + group + "Dead");
    }
}
