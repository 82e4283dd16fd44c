package ringmq.cluster;

import java.nio.ByteBuffer;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.remoting.exception.RemotingException;

/** A client that runs until the JVM ends, and tells when it is served. */
record Probe(String kind, Progress progress) {
    private static final int SHORT_TIMEOUT_MILLIS = 300;
    private static final long SHORT_GAP_MILLIS = 10;
    private static final long STOCK_GAP_MILLIS = 100;

    static Probe refetchingProducer(String nameServers) throws MQClientException {
        return sending("refetching producer", SHORT_GAP_MILLIS,
            Clients.impatientProducer("refetching", nameServers, Clients.QUICK_POLL_MILLIS, SHORT_TIMEOUT_MILLIS));
    }

    static Probe stockProducer(String nameServers, String group) throws MQClientException {
        DefaultMQProducer producer = new DefaultMQProducer(group);
        producer.setNamesrvAddr(nameServers);
        producer.start();
        return sending("stock producer", STOCK_GAP_MILLIS, producer);
    }

    /** It is served once it gets any message that was sent after the mark. */
    static Probe stockConsumer(String nameServers, String group) throws MQClientException {
        Progress progress = new Progress();
        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer(group);
        consumer.setNamesrvAddr(nameServers);
        consumer.subscribe(Clients.TOPIC, "*");
        consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
            messages.forEach(message -> progress.succeed(ByteBuffer.wrap(message.getBody()).getLong()));
            return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
        });
        consumer.start();
        return new Probe("stock push consumer", progress);
    }

    private static Probe sending(String kind, long gapMillis, DefaultMQProducer producer) {
        Progress progress = new Progress();
        new Thread(() -> {
            while (true) {
                long begun = Time.nowMicros();
                if (isAcknowledged(producer, ByteBuffer.allocate(Long.BYTES).putLong(begun).array())) {
                    progress.succeed(begun);
                }
                Time.pass(gapMillis);
            }
        }).start();
        return new Probe(kind, progress);
    }

    private static boolean isAcknowledged(DefaultMQProducer producer, byte[] body) {
        try {
            return producer.send(new Message(Clients.TOPIC, body)).getSendStatus() == SendStatus.SEND_OK;
        } catch (MQClientException | MQBrokerException | RemotingException | InterruptedException unavailable) {
            return false;
        }
    }
}
