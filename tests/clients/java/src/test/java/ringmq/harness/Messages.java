package ringmq.harness;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageAccessor;
import org.apache.rocketmq.common.message.MessageClientExt;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;

/** Makes messages, and reduces them to what an assertion compares. */
public final class Messages {
    private Messages() {
    }

    public static Message message(String topic, String body) {
        return new Message(topic, body.getBytes(UTF_8));
    }

    /** A message whose body is its tag, so that a list of bodies shows what a filter let through. */
    public static Message tagged(String topic, String tag) {
        return new Message(topic, tag, tag.getBytes(UTF_8));
    }

    public static Message delayed(String topic, String body, int level) {
        Message message = message(topic, body);
        message.setDelayTimeLevel(level);
        return message;
    }

    /** Sets any property, even one that the client keeps for itself. */
    public static Message with(Message message, String property, Object value) {
        MessageAccessor.putProperty(message, property, value.toString());
        return message;
    }

    /** The bodies "prefix0", "prefix1" and so on. */
    public static List<String> numbered(String prefix, int count) {
        return IntStream.range(0, count).mapToObj(i -> prefix + i).toList();
    }

    public static String body(Message message) {
        return new String(message.getBody(), UTF_8);
    }

    public static List<String> bodies(List<? extends Message> messages) {
        return messages.stream().map(Messages::body).toList();
    }

    /** Bodies by queue id, each list in order of arrival. */
    public static Map<Integer, List<String>> bodiesByQueue(List<MessageExt> messages) {
        return messages.stream().collect(
            Collectors.groupingBy(MessageExt::getQueueId, Collectors.mapping(Messages::body, Collectors.toList())));
    }

    public static List<Long> queueOffsets(List<MessageExt> messages) {
        return messages.stream().map(MessageExt::getQueueOffset).toList();
    }

    /** The id that names a record's place in the log. */
    public static String offsetId(MessageExt message) {
        return ((MessageClientExt) message).getOffsetMsgId();
    }

    public static MessageQueue queue(String topic, int queueId) {
        return new MessageQueue(topic, Broker.NAME, queueId);
    }

    public static MessageQueue retryQueue(String group) {
        return queue("%RETRY%" + group, 0);
    }

    public static MessageQueue deadLetterQueue(String group) {
        return queue("%DLQ%" + group, 0);
    }
}
