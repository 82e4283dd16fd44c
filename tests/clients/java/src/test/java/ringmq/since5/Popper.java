package ringmq.since5;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static ringmq.harness.Admin.TIMEOUT_MILLIS;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Waits.eventually;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.rocketmq.client.consumer.AckCallback;
import org.apache.rocketmq.client.consumer.AckResult;
import org.apache.rocketmq.client.consumer.AckStatus;
import org.apache.rocketmq.client.consumer.PopCallback;
import org.apache.rocketmq.client.consumer.PopResult;
import org.apache.rocketmq.client.consumer.PopStatus;
import org.apache.rocketmq.common.constant.ConsumeInitMode;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.remoting.protocol.header.AckMessageRequestHeader;
import org.apache.rocketmq.remoting.protocol.header.ChangeInvisibleTimeRequestHeader;
import org.apache.rocketmq.remoting.protocol.header.ExtraInfoUtil;
import org.apache.rocketmq.remoting.protocol.header.PopMessageRequestHeader;
import ringmq.harness.Admin;
import ringmq.harness.Broker;

/** Pops one topic for one group through the client's own calls, and waits for their answers. */
record Popper(Admin admin, Broker broker, String group, String topic) {
    static final int ANY_QUEUE = -1;
    /** An invisible time that outlasts any test. */
    static final long FOR_GOOD = Duration.ofHours(1).toMillis();

    private static final int MOST_MESSAGES = 32;

    /** A request for any messages of any queue, which does not wait for them. */
    PopMessageRequestHeader request(long invisibleMillis) {
        PopMessageRequestHeader request = new PopMessageRequestHeader();
        request.setConsumerGroup(group);
        request.setTopic(topic);
        request.setQueueId(ANY_QUEUE);
        request.setMaxMsgNums(MOST_MESSAGES);
        request.setInvisibleTime(invisibleMillis);
        request.setInitMode(ConsumeInitMode.MIN);
        request.setExpType("TAG");
        request.setExp("*");
        return request;
    }

    CompletableFuture<PopResult> start(PopMessageRequestHeader request) throws Exception {
        CompletableFuture<PopResult> result = new CompletableFuture<>();
        request.setBornTime(System.currentTimeMillis());
        admin.api().popMessageAsync(Broker.NAME, broker.address(), request, TIMEOUT_MILLIS, new PopCallback() {
            @Override
            public void onSuccess(PopResult popped) {
                result.complete(popped);
            }

            @Override
            public void onException(Throwable failure) {
                result.completeExceptionally(failure);
            }
        });
        return result;
    }

    List<MessageExt> pop(PopMessageRequestHeader request) throws Exception {
        PopResult result = start(request).get();
        return result.getPopStatus() == PopStatus.FOUND ? result.getMsgFoundList() : List.of();
    }

    /** Repeats the request until at least this many messages have come. */
    List<MessageExt> await(PopMessageRequestHeader request, int count) {
        List<MessageExt> popped = new ArrayList<>();
        eventually(() -> {
            popped.addAll(pop(request));
            assertTrue(popped.size() >= count, () -> "popped only " + bodies(popped));
        });
        return popped;
    }

    AckStatus ack(MessageExt message) throws Exception {
        return ack(receipt(message));
    }

    AckStatus ack(String receipt) throws Exception {
        String[] parts = ExtraInfoUtil.split(receipt);
        AckMessageRequestHeader request = new AckMessageRequestHeader();
        request.setConsumerGroup(group);
        request.setTopic(ExtraInfoUtil.getRealTopic(parts, topic, group));
        request.setQueueId(ExtraInfoUtil.getQueueId(parts));
        request.setOffset(ExtraInfoUtil.getQueueOffset(parts));
        request.setExtraInfo(receipt);
        Answer answer = new Answer();
        admin.api().ackMessageAsync(broker.address(), TIMEOUT_MILLIS, answer, request);
        return answer.result.get().getStatus();
    }

    AckStatus ackAtOnce(List<MessageExt> messages) throws Exception {
        Answer answer = new Answer();
        admin.api().batchAckMessageAsync(broker.address(), TIMEOUT_MILLIS, answer, topic, group,
            messages.stream().map(Popper::receipt).toList());
        return answer.result.get().getStatus();
    }

    /** Makes a message invisible for this long from now, and returns its new receipt. */
    String hide(MessageExt message, long invisibleMillis) throws Exception {
        String[] parts = ExtraInfoUtil.split(receipt(message));
        ChangeInvisibleTimeRequestHeader request = new ChangeInvisibleTimeRequestHeader();
        request.setConsumerGroup(group);
        request.setTopic(ExtraInfoUtil.getRealTopic(parts, topic, group));
        request.setQueueId(ExtraInfoUtil.getQueueId(parts));
        request.setOffset(ExtraInfoUtil.getQueueOffset(parts));
        request.setExtraInfo(receipt(message));
        request.setInvisibleTime(invisibleMillis);
        Answer answer = new Answer();
        admin.api().changeInvisibleTimeAsync(Broker.NAME, broker.address(), request, TIMEOUT_MILLIS, answer);
        assertEquals(AckStatus.OK, answer.result.get().getStatus());
        return answer.result.get().getExtraInfo();
    }

    static String receipt(MessageExt message) {
        return message.getProperty("POP_CK");
    }

    private static final class Answer implements AckCallback {
        private final CompletableFuture<AckResult> result = new CompletableFuture<>();

        @Override
        public void onSuccess(AckResult answered) {
            result.complete(answered);
        }

        @Override
        public void onException(Throwable failure) {
            result.completeExceptionally(failure);
        }
    }
}
