package ringmq;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static ringmq.harness.Codes.assertRefused;
import static ringmq.harness.Messages.message;
import static ringmq.harness.Messages.numbered;

import java.util.Map;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageAccessor;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import ringmq.harness.Codes;
import ringmq.harness.RawConnection;
import ringmq.harness.RingMqOnly;
import ringmq.harness.SharedBrokerTest;

/** What the broker cannot do it refuses, rather than doing something else in silence. */
class UnsupportedFeatureTest extends SharedBrokerTest {
    @BeforeEach
    void createTopic() throws Exception {
        admin.createTopic(topic, 1);
    }

    @Test
    void anUnknownRequestIsRefusedAndItsConnectionStaysUsable() throws Exception {
        admin.send(queue, numbered("m", 2));
        RawConnection connection = clients.rawConnection();

        assertEquals(Codes.NOT_SUPPORTED, connection.call(9999, Map.of()).getCode());

        RemotingCommand next = connection.call(Codes.GET_MAX_OFFSET, Map.of("topic", topic, "queueId", 0));
        assertEquals("2", next.getExtFields().get("offset"));
    }

    @Test
    @RingMqOnly
    void aDelayedSendIsRefused() throws Exception {
        Message byLevel = message(topic, "by level");
        byLevel.setDelayTimeLevel(1);
        Message byTimer = message(topic, "by timer");
        MessageAccessor.putProperty(byTimer, "TIMER_DELAY_SEC", "1");

        assertRefused(Codes.MESSAGE_ILLEGAL, () -> admin.send(queue, byLevel));
        assertRefused(Codes.MESSAGE_ILLEGAL, () -> admin.send(queue, byTimer));

        assertEquals(0, admin.maxOffset(queue));
    }

    @Test
    @RingMqOnly
    void aTransactionalSendIsRefused() throws Exception {
        TransactionMQProducer producer = new TransactionMQProducer(group);
        producer.setTransactionListener(new AlwaysCommit());
        clients.start(producer);

        assertRefused(Codes.MESSAGE_ILLEGAL, () -> producer.sendMessageInTransaction(message(topic, "half"), null));

        assertEquals(0, admin.maxOffset(queue));
    }

    private static final class AlwaysCommit implements TransactionListener {
        @Override
        public LocalTransactionState executeLocalTransaction(Message message, Object argument) {
            return LocalTransactionState.COMMIT_MESSAGE;
        }

        @Override
        public LocalTransactionState checkLocalTransaction(MessageExt message) {
            return LocalTransactionState.COMMIT_MESSAGE;
        }
    }
}
