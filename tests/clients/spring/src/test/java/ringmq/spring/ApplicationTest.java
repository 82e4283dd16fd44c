package ringmq.spring;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.rocketmq.client.impl.MQClientAPIImpl;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.remoting.protocol.header.QueryConsumerOffsetRequestHeader;
import org.apache.rocketmq.spring.annotation.RocketMQMessageListener;
import org.apache.rocketmq.spring.core.RocketMQTemplate;
import org.awaitility.Awaitility;
import org.awaitility.core.ConditionFactory;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.TestInfo;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.messaging.Message;
import org.springframework.messaging.support.MessageBuilder;

/** Gives each test a topic, a group and a template, and runs Spring Boot applications for it. */
abstract class ApplicationTest {
    /** Long enough for a client that misses its 30 s timer and then its 20 s timer. */
    static final long PATIENCE_MILLIS = 90_000;
    /** Placeholders for annotations. */
    static final String TOPIC = "${topic}";
    static final String GROUP = "${group}";

    static volatile Broker broker;

    /** JUnit closes what is in its root store after the last test. */
    @RegisterExtension
    static final BeforeAllCallback ONE_BROKER = context -> broker = context.getRoot()
        .getStore(ExtensionContext.Namespace.GLOBAL).getOrComputeIfAbsent(Broker.class);

    String topic;
    String group;
    RocketMQTemplate template;

    private final List<ConfigurableApplicationContext> applications = new ArrayList<>();

    @EnableAutoConfiguration
    static class Application {
    }

    @RocketMQMessageListener(topic = TOPIC, consumerGroup = GROUP)
    static class Plain extends Inbox {
    }

    static ConditionFactory patiently() {
        // Tests share the JVM, so another thread's exception is not this test's failure.
        return Awaitility.await().dontCatchUncaughtExceptions().pollInSameThread()
            .pollInterval(Duration.ofMillis(50)).atMost(Duration.ofMillis(PATIENCE_MILLIS));
    }

    static List<String> numbered(String prefix, int count) {
        return IntStream.range(0, count).mapToObj(n -> prefix + n).toList();
    }

    static Message<String> message(String body) {
        return MessageBuilder.withPayload(body).build();
    }

    @BeforeEach
    void createTemplateAndTopic(TestInfo test) throws Exception {
        topic = test.getTestMethod().orElseThrow().getName();
        group = topic + "Group";
        template = template(Application.class);
        createTopic(topic, 1);
    }

    @AfterEach
    void stopApplications() {
        applications.forEach(ConfigurableApplicationContext::close);
    }

    /** Starts an application that holds this bean. Only one at a time, as Spring Boot's logging setup is global. */
    ConfigurableApplicationContext run(Class<?> bean, String... properties) {
        synchronized (Application.class) {
            ConfigurableApplicationContext application = new SpringApplicationBuilder(Application.class, bean)
                .properties("rocketmq.name-server=" + broker.nameServerAddress(), "topic=" + topic, "group=" + group)
                .properties("spring.main.banner-mode=off").properties(properties).run();
            applications.add(application);
            return application;
        }
    }

    <T> T listen(Class<T> listener, String... properties) {
        return run(listener, properties).getBean(listener);
    }

    /** The template of a new application, whose producer group is its own. */
    RocketMQTemplate template(Class<?> bean, String... properties) {
        List<String> all = new ArrayList<>(List.of(properties));
        all.add("rocketmq.producer.group=" + group + applications.size());
        all.add("rocketmq.producer.send-message-timeout=" + PATIENCE_MILLIS);
        return run(bean, all.toArray(String[]::new)).getBean(RocketMQTemplate.class);
    }

    void send(String... bodies) {
        List.of(bodies).forEach(body -> template.syncSend(topic, body));
    }

    /** The starter has no admin calls, so these go through the client under the template. */
    @SuppressWarnings("deprecation")
    MQClientAPIImpl admin() {
        return template.getProducer().getDefaultMQProducerImpl().getMqClientFactory().getMQClientAPIImpl();
    }

    void createTopic(String name, int queues) throws Exception {
        admin().createTopic(broker.address(), "TBW102", new TopicConfig(name, queues, queues, 6), PATIENCE_MILLIS);
        awaitRoute(name, queues);
    }

    void awaitRoute(String name, int queues) {
        patiently().alias("a route to " + name).ignoreExceptions().until(() -> admin()
            .getTopicRouteInfoFromNameServer(name, PATIENCE_MILLIS)
            .getQueueDatas().get(0).getReadQueueNums() == queues);
    }

    /** Waits for the group's offset in queue 0, below which nothing more can be delivered. */
    void awaitCommit(long offset) {
        QueryConsumerOffsetRequestHeader query = new QueryConsumerOffsetRequestHeader();
        query.setConsumerGroup(group);
        query.setTopic(topic);
        query.setQueueId(0);
        patiently().alias("a commit of " + offset).ignoreExceptions()
            .until(() -> admin().queryConsumerOffset(broker.address(), query, PATIENCE_MILLIS) == offset);
    }
}
