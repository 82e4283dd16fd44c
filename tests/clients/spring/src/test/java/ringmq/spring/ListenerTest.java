package ringmq.spring;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.UUID;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.spring.annotation.ConsumeMode;
import org.apache.rocketmq.spring.annotation.MessageModel;
import org.apache.rocketmq.spring.annotation.RocketMQMessageListener;
import org.apache.rocketmq.spring.annotation.SelectorType;
import org.apache.rocketmq.spring.core.RocketMQTemplate;
import org.junit.jupiter.api.Test;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.messaging.support.MessageBuilder;

/** The options of RocketMQMessageListener, and the template's pull consumer. */
class ListenerTest extends ApplicationTest {
    @Test
    void clusteringMembersShareTheQueues() throws Exception {
        createTopic(topic, 2);
        List<Inbox> members = List.of(listen(Plain.class), listen(Plain.class));

        // Until both have rebalanced, one may hold both queues.
        patiently().untilAsserted(() -> {
            String body = UUID.randomUUID().toString();
            send(body, body);
            assertEquals(List.of(1, 1), patiently().until(
                () -> members.stream().map(member -> Collections.frequency(member.bodies(0), body)).toList(),
                counts -> counts.get(0) + counts.get(1) >= 2));
        });
    }

    @RocketMQMessageListener(topic = TOPIC, consumerGroup = GROUP, messageModel = MessageModel.BROADCASTING,
        instanceName = "first", consumeFromWhere = ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET)
    static class FirstOfBroadcast extends Inbox {
    }

    @RocketMQMessageListener(topic = TOPIC, consumerGroup = GROUP, messageModel = MessageModel.BROADCASTING,
        instanceName = "second", consumeFromWhere = ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET)
    static class SecondOfBroadcast extends Inbox {
    }

    @Test
    void broadcastingMembersEachGetEverything() {
        send("a", "b");
        Inbox first = listen(FirstOfBroadcast.class);
        Inbox second = listen(SecondOfBroadcast.class);

        send("c");

        assertEquals(List.of("a", "b", "c"), first.sortedBodies(3));
        assertEquals(List.of("a", "b", "c"), second.sortedBodies(3));
    }

    @Test
    void aGroupResumesFromItsCommit() {
        send("old");
        ConfigurableApplicationContext first = run(Plain.class);
        awaitCommit(1);
        first.close();
        send("new");

        Inbox inbox = listen(Plain.class);

        awaitCommit(2);
        assertEquals(List.of("new"), inbox.bodies(1));
    }

    @Test
    void aResetRewindsALiveListener() throws Exception {
        send("a", "b");
        Inbox inbox = listen(Plain.class);
        awaitCommit(2);

        admin().invokeBrokerToResetOffset(broker.address(), topic, group, 0, true, PATIENCE_MILLIS);
        // RocketMQ leaves a waiting pull alone until a message wakes it.
        send("wake");

        patiently().untilAsserted(
            () -> assertEquals(List.of("a", "a", "b", "b", "wake"), inbox.sortedBodies(5).subList(0, 5)));
    }

    @RocketMQMessageListener(topic = TOPIC, consumerGroup = GROUP, selectorExpression = "red || blue")
    static class ByTag extends Inbox {
    }

    @Test
    void tagsChooseMessages() {
        List.of("red", "green", "blue").forEach(tag -> template.syncSend(topic + ":" + tag, tag));

        Inbox inbox = listen(ByTag.class);

        awaitCommit(3);
        assertEquals(List.of("blue", "red"), inbox.sortedBodies(2));
    }

    @RocketMQMessageListener(topic = TOPIC, consumerGroup = GROUP, selectorType = SelectorType.SQL92,
        selectorExpression = "price BETWEEN 10 AND 20")
    static class BySql extends Inbox {
    }

    @Test
    void sqlChoosesMessages() {
        for (String price : List.of("5", "15", "25", "20")) {
            template.syncSend(topic, MessageBuilder.withPayload(price).setHeader("price", price).build());
        }

        Inbox inbox = listen(BySql.class);

        awaitCommit(4);
        assertEquals(List.of("15", "20"), inbox.sortedBodies(2));
    }

    @RocketMQMessageListener(topic = TOPIC, consumerGroup = GROUP, consumeMode = ConsumeMode.ORDERLY)
    static class Orderly extends Inbox {
    }

    @Test
    void anOrderlyListenerGetsEachKeyInOrder() throws Exception {
        createTopic(topic, 2);
        for (int n = 0; n < 20; n++) {
            template.syncSendOrderly(topic, "a" + n, "a");
            template.syncSendOrderly(topic, "b" + n, "b");
        }

        List<String> got = listen(Orderly.class).bodies(40);

        for (String key : List.of("a", "b")) {
            assertEquals(numbered(key, 20), got.stream().filter(body -> body.startsWith(key)).toList());
        }
    }

    @RocketMQMessageListener(topic = TOPIC, consumerGroup = GROUP, namespace = "east")
    static class InNamespace extends Inbox {
    }

    @Test
    void aNamespaceKeepsATopicApart() throws Exception {
        createTopic("east%" + topic, 1);
        send("outside");

        template(Application.class, "rocketmq.producer.namespace=east").syncSend(topic, "inside");

        assertEquals(List.of("inside"), listen(InNamespace.class).bodies(1));
        assertEquals(List.of("outside"), listen(Plain.class).bodies(1));
    }

    @Test
    void theTemplatePulls() {
        send("a", "b", "c");
        RocketMQTemplate puller = template(Application.class,
            "rocketmq.pull-consumer.group=" + group, "rocketmq.pull-consumer.topic=" + topic);
        List<String> got = new ArrayList<>();

        patiently().until(() -> got.addAll(puller.receive(String.class)) && got.size() >= 3);

        assertEquals(List.of("a", "b", "c"), got);
    }
}
