package ringmq.since5;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Messages.bodiesByQueue;
import static ringmq.harness.Messages.body;
import static ringmq.harness.Messages.numbered;
import static ringmq.harness.Messages.queue;
import static ringmq.harness.Messages.tagged;
import static ringmq.harness.Messages.with;
import static ringmq.harness.Waits.PROMPTLY;
import static ringmq.harness.Waits.assertNotBefore;
import static ringmq.since5.Popper.FOR_GOOD;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.apache.rocketmq.client.consumer.AckStatus;
import org.apache.rocketmq.client.consumer.PopResult;
import org.apache.rocketmq.client.consumer.PopStatus;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.remoting.protocol.header.PopMessageRequestHeader;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import ringmq.harness.SharedBrokerTest;

/** Consumption message by message: pop, ack, and the return of what is not acknowledged in time. */
@NeedsJsonHeaders
class PopTest extends SharedBrokerTest {
    private static final long INVISIBLE_MILLIS = 3000;

    private Popper popper;

    @BeforeEach
    void createTopic() throws Exception {
        admin.createTopic(topic, 2);
        popper = new Popper(admin, broker, group, topic);
    }

    @Test
    void aPoppedMessageIsHiddenFromItsGroupOnly() throws Exception {
        admin.send(queue, numbered("m", 5));
        PopMessageRequestHeader two = popper.request(FOR_GOOD);
        two.setMaxMsgNums(2);

        PopResult first = popper.start(two).get();

        assertEquals(List.of("m0", "m1"), bodies(first.getMsgFoundList()));
        assertEquals(List.of(3L, FOR_GOOD), List.of(first.getRestNum(), first.getInvisibleTime()));
        assertEquals(List.of("m2", "m3", "m4"), bodies(popper.pop(popper.request(FOR_GOOD))));
        assertEquals(PopStatus.POLLING_NOT_FOUND, popper.start(two).get().getPopStatus());
        Popper other = new Popper(admin, broker, group + "-other", topic);
        assertEquals(numbered("m", 5), bodies(other.pop(other.request(FOR_GOOD))));
    }

    @Test
    void aPopTakesFromOneQueueOrFromAny() throws Exception {
        admin.send(queue(topic, 0), numbered("a", 2));
        admin.send(queue(topic, 1), List.of("only"));
        PopMessageRequestHeader fromOne = popper.request(FOR_GOOD);
        fromOne.setQueueId(1);

        assertEquals(List.of("only"), bodies(popper.pop(fromOne)));

        admin.send(queue(topic, 1), numbered("b", 2));
        assertEquals(Map.of(0, numbered("a", 2), 1, numbered("b", 2)),
            bodiesByQueue(popper.await(popper.request(FOR_GOOD), 4)));
    }

    @Test
    void onlyAnUnackedMessageComesAgain() throws Exception {
        admin.send(queue, List.of("acked"));
        SendResult sent = admin.send(queue, with(with(tagged(topic, "unacked"), "KEYS", "k"), "città", "東京"));
        long popped = System.currentTimeMillis();
        List<MessageExt> first = popper.await(popper.request(INVISIBLE_MILLIS), 2);

        assertEquals(AckStatus.OK, popper.ack(first.get(0)));

        List<MessageExt> again = popper.await(popper.request(FOR_GOOD), 1);
        assertNotBefore(popped + INVISIBLE_MILLIS, System.currentTimeMillis());
        assertEquals(List.of("unacked"), bodies(again));
        MessageExt copy = again.get(0);
        assertEquals(List.of(0, 1), List.of(first.get(1).getReconsumeTimes(), copy.getReconsumeTimes()));
        assertEquals(List.of(topic, sent.getMsgId(), "unacked", "k", "東京"),
            List.of(copy.getTopic(), copy.getMsgId(), copy.getTags(), copy.getKeys(), copy.getUserProperty("città")));
    }

    @Test
    void aReturnedMessageIsAckedOrCountedAgain() throws Exception {
        admin.send(queue, List.of("acked", "unacked"));
        popper.await(popper.request(1000), 2);
        List<MessageExt> second = popper.await(popper.request(INVISIBLE_MILLIS), 2);

        assertEquals(AckStatus.OK, popper.ack(second.get(bodies(second).indexOf("acked"))));

        List<MessageExt> third = popper.await(popper.request(FOR_GOOD), 1);
        assertEquals(List.of("unacked"), bodies(third));
        assertEquals(2, third.get(0).getReconsumeTimes());
    }

    @Test
    void oneRequestAcksMessagesOfSeveralQueues() throws Exception {
        admin.send(queue(topic, 0), List.of("a0", "unacked", "a2"));
        admin.send(queue(topic, 1), numbered("b", 2));
        List<MessageExt> popped = new ArrayList<>(popper.await(popper.request(INVISIBLE_MILLIS), 5));
        popped.removeIf(message -> body(message).equals("unacked"));

        assertEquals(AckStatus.OK, popper.ackAtOnce(popped));

        assertEquals(List.of("unacked"), bodies(popper.await(popper.request(FOR_GOOD), 1)));
        assertEquals(List.of(), popper.pop(popper.request(FOR_GOOD)));
    }

    @Test
    void anInvisibleTimeCanBeCutShort() throws Exception {
        admin.send(queue, List.of("left", "hurried"));
        List<MessageExt> popped = popper.await(popper.request(FOR_GOOD), 2);
        long changed = System.currentTimeMillis();

        popper.hide(popped.get(1), 1000);

        List<MessageExt> again = popper.await(popper.request(FOR_GOOD), 1);
        assertNotBefore(changed + 1000, System.currentTimeMillis());
        assertEquals(List.of("hurried"), bodies(again));
        assertEquals(1, again.get(0).getReconsumeTimes());
    }

    @Test
    void anInvisibleTimeCanBeExtended() throws Exception {
        admin.send(queue, List.of("extended", "acked", "last"));
        List<MessageExt> popped = popper.await(popper.request(INVISIBLE_MILLIS), 3);

        popper.hide(popped.get(0), FOR_GOOD);
        assertEquals(AckStatus.OK, popper.ack(popper.hide(popped.get(1), INVISIBLE_MILLIS)));
        popper.hide(popped.get(2), INVISIBLE_MILLIS + 1000);

        assertEquals(List.of("last"), bodies(popper.await(popper.request(FOR_GOOD), 1)));
    }

    @Test
    void anAckBeyondTheQueueIsRefused() throws Exception {
        admin.send(queue, List.of("m"));
        String receipt = Popper.receipt(popper.await(popper.request(FOR_GOOD), 1).get(0));

        // The queue offset is the receipt's last field.
        assertEquals(AckStatus.NO_EXIST, popper.ack(receipt.replaceFirst("\\d+$", "99")));
        assertEquals(AckStatus.OK, popper.ack(receipt));
    }

    @Test
    void aPopIsFilteredByTagOrSql() throws Exception {
        admin.sendTagged(queue, "red", "green", "blue", "red");
        PopMessageRequestHeader byTag = popper.request(FOR_GOOD);
        byTag.setExp("red || blue");
        Popper other = new Popper(admin, broker, group + "-other", topic);
        PopMessageRequestHeader bySql = other.request(FOR_GOOD);
        bySql.setExpType("SQL92");
        bySql.setExp("TAGS <> 'red'");

        assertEquals(List.of("red", "blue", "red"), bodies(popper.await(byTag, 3)));
        assertEquals(List.of("green", "blue"), bodies(other.await(bySql, 2)));
    }

    @Test
    void aLongPollWaitsOutItsTimeOrEndsWithAMessage() throws Exception {
        PopMessageRequestHeader patient = popper.request(FOR_GOOD);
        patient.setPollTime(30_000);
        PopMessageRequestHeader brief = popper.request(FOR_GOOD);
        brief.setPollTime(1000);
        CompletableFuture<PopResult> waiting = popper.start(patient);
        long started = System.currentTimeMillis();

        assertEquals(PopStatus.POLLING_NOT_FOUND, popper.start(brief).get().getPopStatus());
        // RocketMQ ends a poll up to 50 ms ahead of its time.
        assertNotBefore(started + 900, System.currentTimeMillis());
        assertFalse(waiting.isDone());

        admin.send(queue(topic, 1), List.of("m"));
        assertEquals(List.of("m"), bodies(waiting.get(PROMPTLY.toMillis(), MILLISECONDS).getMsgFoundList()));
    }

    @Test
    void anOrderlyPopHoldsItsQueueUntilTheAck() throws Exception {
        admin.send(queue, numbered("m", 3));
        List<MessageExt> first = popper.await(orderly(FOR_GOOD, 2), 2);
        assertEquals(List.of("m0", "m1"), bodies(first));

        assertEquals(AckStatus.OK, popper.ack(first.get(0)));
        assertEquals(List.of(), popper.pop(orderly(FOR_GOOD, 2)));

        assertEquals(AckStatus.OK, popper.ack(first.get(1)));
        assertEquals(List.of("m2"), bodies(popper.await(orderly(FOR_GOOD, 2), 1)));
    }

    @Test
    void anOrderlyPopRepeatsAMessageBeforeTheNext() throws Exception {
        admin.send(queue, numbered("m", 2));
        long popped = System.currentTimeMillis();
        popper.await(orderly(1000, 1), 1);

        MessageExt again = popper.await(orderly(FOR_GOOD, 1), 1).get(0);

        assertNotBefore(popped + 1000, System.currentTimeMillis());
        assertEquals(List.of("m0", 1), List.of(body(again), again.getReconsumeTimes()));
        assertEquals(AckStatus.OK, popper.ack(again));
        MessageExt next = popper.await(orderly(FOR_GOOD, 1), 1).get(0);
        assertEquals(List.of("m1", 0), List.of(body(next), next.getReconsumeTimes()));
    }

    private PopMessageRequestHeader orderly(long invisibleMillis, int count) {
        PopMessageRequestHeader request = popper.request(invisibleMillis);
        request.setOrder(true);
        request.setMaxMsgNums(count);
        return request;
    }
}
