package ringmq.harness;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/** A transactional producer, and the checks that it has been asked. At first it answers "unknown". */
public final class TransactionProducer {
    public record Check(MessageExt message, long millis) {
    }

    private final TransactionMQProducer client;
    private final List<Check> checks = new CopyOnWriteArrayList<>();
    private volatile Function<MessageExt, LocalTransactionState> answers = message -> LocalTransactionState.UNKNOW;

    TransactionProducer(TransactionMQProducer client) {
        this.client = client;
        client.setTransactionListener(new TransactionListener() {
            @Override
            public LocalTransactionState executeLocalTransaction(Message message, Object work) {
                return (LocalTransactionState) ((Supplier<?>) work).get();
            }

            @Override
            public LocalTransactionState checkLocalTransaction(MessageExt message) {
                checks.add(new Check(message, System.currentTimeMillis()));
                return answers.apply(message);
            }
        });
    }

    /** Sends a half message, and then the outcome of its local transaction. */
    public SendResult send(Message message, LocalTransactionState outcome) throws MQClientException {
        return send(message, () -> outcome);
    }

    /** Sends a half message, runs the local transaction, and sends its outcome. */
    public SendResult send(Message message, Supplier<LocalTransactionState> work) throws MQClientException {
        SendResult result = client.sendMessageInTransaction(message, work);
        assertEquals(SendStatus.SEND_OK, result.getSendStatus());
        return result;
    }

    public void answerChecks(Function<MessageExt, LocalTransactionState> newAnswers) {
        answers = newAnswers;
    }

    public void commitWhenChecked() {
        answerChecks(message -> LocalTransactionState.COMMIT_MESSAGE);
    }

    public List<Check> checks() {
        return List.copyOf(checks);
    }
}
