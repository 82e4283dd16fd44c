package ringmq.since5;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assumptions.assumeTrue;
import static ringmq.harness.Codes.assertRefused;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Messages.body;
import static ringmq.harness.Messages.delayed;
import static ringmq.harness.Messages.message;
import static ringmq.harness.Messages.with;
import static ringmq.harness.Waits.assertNotBefore;
import static ringmq.harness.Waits.eventually;

import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import ringmq.harness.Codes;
import ringmq.harness.PushConsumer;
import ringmq.harness.RingMqOnly;
import ringmq.harness.SharedBrokerTest;

/** Messages that name their own time of delivery. */
class TimerTest extends SharedBrokerTest {
    /** RocketMQ rounds the time down to the second. */
    private static final long ROUNDING_MILLIS = 1000;

    @BeforeEach
    void createTopic() throws Exception {
        admin.createTopic(topic, 1);
    }

    @Test
    void eachWayOfNamingATimeWaitsForIt() throws Exception {
        long due = System.currentTimeMillis() + 3000;
        admin.submit(queue, timer("tomorrow", message -> message.setDelayTimeSec(Duration.ofDays(1).toSeconds())));
        admin.submit(queue, timer("seconds", message -> message.setDelayTimeSec(3)));
        admin.submit(queue, timer("millis", message -> message.setDelayTimeMs(3000)));
        admin.submit(queue, timer("instant", message -> message.setDeliverTimeMs(due)));

        PushConsumer consumer = clients.pushConsumer(group, topic, "*");

        assertEquals(Set.of("seconds", "millis", "instant"), Set.copyOf(bodies(consumer.await(3))));
        consumer.deliveries().forEach(delivery -> assertNotBefore(due - ROUNDING_MILLIS, delivery.millis()));
    }

    @Test
    void aTimersMessageKeepsItsFields() throws Exception {
        Message message = new Message(topic, "paid", "order-7", 42, "m".getBytes(UTF_8), true);
        message.putUserProperty("città", "東京");
        message.setDelayTimeMs(1500);

        SendResult sent = admin.submit(queue, message);

        MessageExt fired = admin.read(queue, 1).get(0);
        assertEquals(List.of(topic, sent.getMsgId(), "m", "paid", "order-7", 42, "東京", 1500L), List.of(
            fired.getTopic(), fired.getMsgId(), body(fired), fired.getTags(), fired.getKeys(), fired.getFlag(),
            fired.getUserProperty("città"), fired.getDelayTimeMs()));
        eventually(() -> assertEquals(List.of("m"), bodies(admin.findByKey(topic, "order-7"))));
    }

    @Test
    void aPastTimeIsNoDelay() throws Exception {
        admin.submit(queue, timer("past", message -> message.setDeliverTimeMs(System.currentTimeMillis() - 60_000)));
        admin.send(queue, List.of("next"));

        assertEquals(List.of("past", "next"), bodies(admin.read(queue, 2)));
    }

    @Test
    void aLevelOverridesATimer() throws Exception {
        admin.submit(queue, with(delayed(topic, "m", 1), "TIMER_DELAY_SEC", 3600));

        assertEquals(List.of("m"), bodies(admin.read(queue, 1)));
    }

    @Test
    void anUnparsableTimeIsRefused() throws Exception {
        for (String property : List.of("TIMER_DELAY_SEC", "TIMER_DELAY_MS", "TIMER_DELIVER_MS")) {
            assertRefused(Codes.MESSAGE_ILLEGAL,
                () -> admin.submit(queue, with(message(topic, "m"), property, "soon")));
        }

        assertEquals(0, admin.maxOffset(queue));
    }

    @Test
    @RingMqOnly
    void timersWithinOneSecondFireInOrderAndNeverEarly() throws Exception {
        long second = (System.currentTimeMillis() / 1000 + 4) * 1000;
        for (int millis : List.of(900, 301, 300, 600, 1)) {
            admin.submit(queue, timer(String.valueOf(millis), message -> message.setDeliverTimeMs(second + millis)));
        }
        assumeTrue(System.currentTimeMillis() < second, "the sends were too slow to be ahead of their timers");

        List<MessageExt> fired = admin.read(queue, 5);

        assertNotBefore(second + 900, System.currentTimeMillis());
        assertEquals(List.of("1", "300", "301", "600", "900"), bodies(fired));
        fired.forEach(message -> assertNotBefore(second + Long.parseLong(body(message)), message.getStoreTimestamp()));
    }

    @Test
    @RingMqOnly
    void aTimerMayBeUpToAYearAhead() throws Exception {
        long year = Duration.ofDays(365).toSeconds();

        admin.submit(queue, timer("a year", message -> message.setDelayTimeSec(year)));

        for (long tooLong : List.of(year + 60, Long.MAX_VALUE)) {
            assertRefused(Codes.MESSAGE_ILLEGAL,
                () -> admin.submit(queue, timer("too long", message -> message.setDelayTimeSec(tooLong))));
        }
        admin.submit(queue, timer("soon", message -> message.setDelayTimeMs(100)));
        assertEquals(List.of("soon"), bodies(admin.read(queue, 1)));
    }

    private Message timer(String body, Consumer<Message> setTime) {
        Message message = message(topic, body);
        setTime.accept(message);
        return message;
    }
}
