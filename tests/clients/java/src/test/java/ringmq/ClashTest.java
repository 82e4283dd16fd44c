package ringmq;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static ringmq.harness.Codes.assertRefused;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Messages.body;
import static ringmq.harness.Messages.deadLetterQueue;
import static ringmq.harness.Messages.message;
import static ringmq.harness.Messages.queue;
import static ringmq.harness.Messages.with;
import static ringmq.harness.Waits.assertNotBefore;
import static ringmq.harness.Waits.eventually;

import java.io.IOException;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.junit.jupiter.api.Test;
import ringmq.harness.Codes;
import ringmq.harness.OwnBrokerTest;
import ringmq.harness.PushConsumer;
import ringmq.harness.RawConnection;
import ringmq.harness.RingMqOnly;

/** Live members of one group that disagree. RocketMQ lets the newest subscription skip for them all. */
@RingMqOnly
class ClashTest extends OwnBrokerTest {
    private PushConsumer old;
    private PushConsumer upgraded;

    @Test
    void aRollingDeployToMoreTagsLosesNothing() throws Exception {
        startBroker();
        MessageQueue oldsQueue = startBothVersions();

        sendAtOnce(oldsQueue, "A:before", "B:held", "A:after");
        sendAtOnce(queue(topic, 1 - oldsQueue.getQueueId()), "B:direct");

        assertEquals(List.of("direct"), bodies(upgraded.await(1)));
        assertEquals(List.of("before"), bodies(old.await(1)));
        awaitClash("subscription", true);

        old.shutdown();

        // "before" comes again if the old member had not committed it.
        eventually(() -> assertEquals(List.of("direct", "held", "after"),
            bodies(upgraded.received()).stream().filter(body -> !body.equals("before")).toList()));
        assertEquals(List.of("before"), bodies(old.received()));
        awaitClash("subscription", false);
        assertRefused(Codes.NO_TOPIC, () -> admin.route(deadLetterQueue(group).getTopic()));
    }

    @Test
    void aLastingClashMakesDeadLettersAndTheQueueMovesOn() throws Exception {
        startBroker("--subscriptionClashTimeout", "2000");
        long beforeTheClash = System.currentTimeMillis();
        MessageQueue oldsQueue = startBothVersions();

        sendAtOnce(oldsQueue, "C:wanted by nobody", "B:held", "A:after");

        assertEquals(List.of("after"), bodies(old.await(1)));
        MessageExt dead = admin.read(deadLetterQueue(group), 1).get(0);
        assertEquals(List.of("held", "B", topic),
            Arrays.asList(body(dead), dead.getTags(), dead.getProperty("RETRY_TOPIC")));
        assertNotNull(dead.getProperty("DLQ_REASON"));
        assertNotBefore(beforeTheClash + 2000, dead.getStoreTimestamp());
        awaitClash("subscription", true);
    }

    @Test
    void twoMembersWithOneClientIdAreReported() throws Exception {
        startBroker();
        admin.createTopic(topic, 1);
        clients.rawConnection().join("twin", group, topic);
        clients.rawConnection().join("other", group, topic);
        assertFalse(clashes("client_id"));

        RawConnection second = clients.rawConnection();
        second.join("twin", group, topic);

        awaitClash("client_id", true);
        assertFalse(clashes("subscription"));
        second.close();
        awaitClash("client_id", false);
    }

    /** Waits until each member has one of two queues, and returns the old member's. */
    private MessageQueue startBothVersions() throws Exception {
        admin.createTopic(topic, 2);
        old = clients.pushConsumer(group, topic, "A");
        upgraded = clients.pushConsumer(group, topic, "A || B");
        eventually(() -> {
            assertEquals(2, admin.members(group).size());
            assertEquals(Set.of(Set.of(0), Set.of(1)),
                new HashSet<>(List.of(old.ownedQueueIds(topic), upgraded.ownedQueueIds(topic))));
        });
        return queue(topic, old.ownedQueueIds(topic).iterator().next());
    }

    /** Sends "tag:body" pairs as a batch, so that the first pull meets them all. */
    private void sendAtOnce(MessageQueue target, String... pairs) throws Exception {
        List<Message> batch = Stream.of(pairs).map(pair -> pair.split(":"))
            .map(pair -> with(message(topic, pair[1]), "TAGS", pair[0])).toList();
        clients.producer().send(batch, target);
    }

    private void awaitClash(String kind, boolean expected) {
        eventually(() -> assertEquals(expected, clashes(kind), kind + " clash"));
    }

    private boolean clashes(String kind) throws IOException {
        return broker.metrics().stream().anyMatch(line -> line.startsWith("ringmq_group_clash{") && line.endsWith("} 1")
            && line.contains("consumer_group=\"" + group + "\"") && line.contains("kind=\"" + kind + "\""));
    }
}
