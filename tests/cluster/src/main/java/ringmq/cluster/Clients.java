package ringmq.cluster;

import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.impl.MQClientAPIImpl;
import org.apache.rocketmq.client.impl.MQClientManager;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.common.constant.PermName;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.remoting.exception.RemotingException;

/** Sets stock clients up. Each has its own connections and its own copy of the route. */
final class Clients {
    static final String TOPIC = "faults";
    static final int QUEUES = 4;
    static final int QUICK_POLL_MILLIS = 100;

    private static final int SET_UP_TIMEOUT_MILLIS = 3000;

    private Clients() {
    }

    /** A producer that soon gives up, and makes one attempt at each message. */
    static DefaultMQProducer impatientProducer(String name, String nameServers, int pollMillis, int timeoutMillis)
            throws MQClientException {
        DefaultMQProducer producer = new DefaultMQProducer(name);
        producer.setNamesrvAddr(nameServers);
        producer.setPollNameServerInterval(pollMillis);
        producer.setSendMsgTimeout(timeoutMillis);
        producer.setMqClientApiTimeout(timeoutMillis);
        producer.setRetryTimesWhenSendFailed(0);
        producer.start();
        return producer;
    }

    /** The client's calls to a given address, which bypass its route. */
    static MQClientAPIImpl api(DefaultMQProducer producer) {
        return MQClientManager.getInstance().getOrCreateMQClientInstance(producer).getMQClientAPIImpl();
    }

    static MessageQueue queue(int id) {
        return new MessageQueue(TOPIC, "broker-a", id);
    }

    static void createTopic(Cluster cluster) throws MQClientException {
        DefaultMQProducer admin = impatientProducer("admin", cluster.nameServers(), QUICK_POLL_MILLIS,
            SET_UP_TIMEOUT_MILLIS);
        TopicConfig config = new TopicConfig(TOPIC, QUEUES, QUEUES, PermName.PERM_READ | PermName.PERM_WRITE);
        cluster.await("the topic to be created and routed", () -> {
            try {
                api(admin).createTopic(cluster.awaitMaster().brokerAddress(), "TBW102", config, SET_UP_TIMEOUT_MILLIS);
                return admin.fetchPublishMessageQueues(TOPIC).size() == QUEUES;
            } catch (MQClientException | MQBrokerException | RemotingException | InterruptedException notYet) {
                return false;
            }
        });
        admin.shutdown();
    }
}
