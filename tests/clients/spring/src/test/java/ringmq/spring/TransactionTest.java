package ringmq.spring;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.spring.annotation.RocketMQTransactionListener;
import org.apache.rocketmq.spring.core.RocketMQLocalTransactionListener;
import org.apache.rocketmq.spring.core.RocketMQLocalTransactionState;
import org.apache.rocketmq.spring.core.RocketMQTemplate;
import org.junit.jupiter.api.Test;
import org.springframework.messaging.Message;

/** Transactions that are settled at once, and by the broker's check. */
class TransactionTest extends ApplicationTest {
    /** Answers at once with the send's argument, and when checked with the state that the body names. */
    @RocketMQTransactionListener
    static class Decider implements RocketMQLocalTransactionListener {
        static final Set<String> CHECKED = ConcurrentHashMap.newKeySet();

        @Override
        @SuppressWarnings("rawtypes")
        public RocketMQLocalTransactionState executeLocalTransaction(Message message, Object state) {
            return (RocketMQLocalTransactionState) state;
        }

        @Override
        @SuppressWarnings("rawtypes")
        public RocketMQLocalTransactionState checkLocalTransaction(Message message) {
            String body = new String((byte[]) message.getPayload(), UTF_8);
            CHECKED.add(body);
            return RocketMQLocalTransactionState.valueOf(body);
        }
    }

    @Test
    void onlyACommittedTransactionIsDelivered() {
        RocketMQTemplate decider = template(Decider.class);

        decider.sendMessageInTransaction(topic, message("UNKNOWN"), RocketMQLocalTransactionState.ROLLBACK);
        decider.sendMessageInTransaction(topic, message("UNKNOWN"), RocketMQLocalTransactionState.UNKNOWN);
        String id = decider.sendMessageInTransaction(topic, message("UNKNOWN"), RocketMQLocalTransactionState.COMMIT)
            .getMsgId();

        assertAloneInTheQueue(id);
    }

    @Test
    void aCheckSettlesAnUndecidedTransaction() {
        RocketMQTemplate decider = template(Decider.class);

        decider.sendMessageInTransaction(topic, message("ROLLBACK"), RocketMQLocalTransactionState.UNKNOWN);
        String id = decider.sendMessageInTransaction(topic, message("COMMIT"), RocketMQLocalTransactionState.UNKNOWN)
            .getMsgId();

        patiently().until(() -> Decider.CHECKED.containsAll(List.of("ROLLBACK", "COMMIT")));
        assertAloneInTheQueue(id);
    }

    private void assertAloneInTheQueue(String id) {
        Inbox inbox = listen(Plain.class);
        inbox.await(1);
        SendResult next = template.syncSend(topic, "next");

        // RocketMQ delivers a copy for each commit, and may check again before the first is through.
        int copies = Broker.IS_PEER ? (int) next.getQueueOffset() : 1;
        assertEquals(copies, next.getQueueOffset());
        assertEquals(Collections.nCopies(copies, id), inbox.await(copies + 1).stream()
            .map(delivery -> delivery.message().getMsgId()).filter(other -> !other.equals(next.getMsgId()))
            .limit(copies).toList());
    }
}
