package ringmq.harness;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static ringmq.harness.Messages.with;

import java.util.Map;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageClientIDSetter;
import org.apache.rocketmq.common.message.MessageDecoder;
import org.apache.rocketmq.common.sysflag.MessageSysFlag;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;

/** A half message whose sender has gone, named as a request to end its transaction names it. */
public record Half(String group, String topic, String uniqueId, long queueOffset, long logOffset) {
    public static Half send(Clients clients, String group, Message message) throws Exception {
        RawConnection sender = clients.rawConnection();
        RemotingCommand response = sender.send(group, 0, with(with(message, "TRAN_MSG", true), "PGROUP", group));
        sender.close();
        assertEquals(Codes.SUCCESS, response.getCode(), response.getRemark());
        Map<String, String> fields = response.getExtFields();
        return new Half(group, message.getTopic(), MessageClientIDSetter.getUniqID(message),
            Long.parseLong(fields.get("queueOffset")), MessageDecoder.decodeMessageId(fields.get("msgId")).getOffset());
    }

    /** Returns the response code, which the client never asks for. */
    public int commit(RawConnection connection) throws Exception {
        return end(connection, MessageSysFlag.TRANSACTION_COMMIT_TYPE);
    }

    public int rollBack(RawConnection connection) throws Exception {
        return end(connection, MessageSysFlag.TRANSACTION_ROLLBACK_TYPE);
    }

    public Half at(long otherLogOffset) {
        return new Half(group, topic, uniqueId, queueOffset, otherLogOffset);
    }

    public Half claimedBy(String otherGroup) {
        return new Half(otherGroup, topic, uniqueId, queueOffset, logOffset);
    }

    private int end(RawConnection connection, int outcome) throws Exception {
        return connection.call(Codes.END_TRANSACTION, Map.of(
            "producerGroup", group, "topic", topic, "msgId", uniqueId, "transactionId", uniqueId,
            "tranStateTableOffset", queueOffset, "commitLogOffset", logOffset,
            "commitOrRollback", outcome, "fromTransactionCheck", false)).getCode();
    }
}
