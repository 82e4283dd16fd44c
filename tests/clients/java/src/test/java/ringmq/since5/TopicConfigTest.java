package ringmq.since5;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static ringmq.harness.Admin.TIMEOUT_MILLIS;
import static ringmq.harness.Codes.assertRefused;

import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.common.constant.PermName;
import org.junit.jupiter.api.Test;
import ringmq.harness.Codes;
import ringmq.harness.SharedBrokerTest;
import ringmq.harness.TopicShape;

/** The look-up of one topic's settings, which 4.x clients do not have. */
class TopicConfigTest extends SharedBrokerTest {
    @Test
    void aTopicsSettingsAreReadBack() throws Exception {
        admin.configureTopic(topic, new TopicShape(5, 3, PermName.PERM_READ));

        TopicConfig config = admin.api().getTopicConfig(broker.address(), topic, TIMEOUT_MILLIS);

        assertEquals(topic, config.getTopicName());
        assertEquals(5, config.getReadQueueNums());
        assertEquals(3, config.getWriteQueueNums());
        assertEquals(PermName.PERM_READ, config.getPerm());
        assertFalse(config.isOrder());
    }

    @Test
    void anUnknownTopicHasNoSettings() {
        assertRefused(Codes.NO_TOPIC, () -> admin.api().getTopicConfig(broker.address(), topic, TIMEOUT_MILLIS));
    }
}
