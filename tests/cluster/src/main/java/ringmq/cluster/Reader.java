package ringmq.cluster;

import java.nio.ByteBuffer;
import org.apache.rocketmq.client.consumer.PullStatus;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.impl.CommunicationMode;
import org.apache.rocketmq.client.impl.MQClientAPIImpl;
import org.apache.rocketmq.client.impl.consumer.PullResultExt;
import org.apache.rocketmq.common.filter.ExpressionType;
import org.apache.rocketmq.common.message.MessageDecoder;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.sysflag.PullSysFlag;
import org.apache.rocketmq.remoting.exception.RemotingException;
import org.apache.rocketmq.remoting.protocol.header.PullMessageRequestHeader;
import ringmq.cluster.History.Event;

/** Reads one queue from one node, whatever its role: a follower or a deposed master must not show too much either. */
final class Reader {
    private static final int BATCH = 256;
    private static final long TIMEOUT_MILLIS = 1000;

    private final MQClientAPIImpl api;
    private final Node node;
    private final int queue;
    private final History history;
    private final Event event;
    private long next;

    Reader(MQClientAPIImpl api, Node node, int queue, History history, Event event) {
        this.api = api;
        this.node = node;
        this.queue = queue;
        this.history = history;
        this.event = event;
    }

    int queue() {
        return queue;
    }

    long next() {
        return next;
    }

    /** Reads until the node has no more, and says whether it got that far. */
    boolean catchUp() {
        try {
            while (true) {
                PullResultExt result = (PullResultExt) api.pullMessage(node.brokerAddress(), request(), TIMEOUT_MILLIS,
                    CommunicationMode.SYNC, null);
                if (result.getPullStatus() != PullStatus.FOUND) {
                    return result.getPullStatus() == PullStatus.NO_NEW_MSG;
                }
                for (MessageExt message : MessageDecoder.decodes(ByteBuffer.wrap(result.getMessageBinary()))) {
                    history.add(event, Bodies.messageIn(message.getBody()), queue, message.getQueueOffset(), node);
                }
                if (result.getNextBeginOffset() <= next) {
                    throw new AssertionError(node + " did not advance past offset " + next + " of queue " + queue);
                }
                next = result.getNextBeginOffset();
            }
        } catch (RemotingException | MQBrokerException | InterruptedException unavailable) {
            return false;
        }
    }

    private PullMessageRequestHeader request() {
        PullMessageRequestHeader header = new PullMessageRequestHeader();
        header.setConsumerGroup("readers");
        header.setTopic(Clients.TOPIC);
        header.setQueueId(queue);
        header.setQueueOffset(next);
        header.setMaxMsgNums(BATCH);
        header.setSysFlag(PullSysFlag.buildSysFlag(false, false, true, false));
        header.setCommitOffset(0L);
        header.setSuspendTimeoutMillis(0L);
        header.setSubscription("*");
        header.setSubVersion(0L);
        header.setExpressionType(ExpressionType.TAG);
        return header;
    }
}
