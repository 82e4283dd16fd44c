package ringmq.harness;

import static org.junit.jupiter.api.Assertions.assertTrue;
import static ringmq.harness.Messages.bodies;
import static ringmq.harness.Waits.eventually;

import java.util.ArrayList;
import java.util.List;
import org.apache.rocketmq.client.consumer.DefaultLitePullConsumer;
import org.apache.rocketmq.common.message.MessageExt;

/** A running lite-pull consumer. */
public record LitePullConsumer(DefaultLitePullConsumer client) {
    private static final long POLL_MILLIS = 10;

    /** Polls until at least this many more messages have come. */
    public List<MessageExt> poll(int count) {
        List<MessageExt> polled = new ArrayList<>();
        eventually(() -> {
            polled.addAll(client.poll(POLL_MILLIS));
            assertTrue(polled.size() >= count, () -> "polled only " + bodies(polled));
        });
        return polled;
    }
}
