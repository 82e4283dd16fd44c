package ringmq;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static ringmq.harness.Messages.numbered;

import java.util.Map;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import ringmq.harness.Codes;
import ringmq.harness.RawConnection;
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
}
