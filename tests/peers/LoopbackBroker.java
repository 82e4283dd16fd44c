import java.lang.reflect.Field;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import org.apache.rocketmq.broker.BrokerController;
import org.apache.rocketmq.broker.BrokerStartup;
import org.apache.rocketmq.remoting.protocol.route.BrokerData;
import org.apache.rocketmq.store.DefaultMessageStore;
import org.apache.rocketmq.store.ha.DefaultHAService;

/** Starts the stock broker with its replication port on loopback, and says when it is routed. */
public final class LoopbackBroker {
    private static final long POLL_MILLIS = 50;

    private LoopbackBroker() {
    }

    public static void main(String[] args) {
        try {
            BrokerController broker = BrokerStartup.createBrokerController(args);
            setField(DefaultMessageStore.class, "haService", broker.getMessageStore(), new LoopbackReplication());
            BrokerStartup.start(broker);
            while (!isRouted(broker)) {
                Thread.sleep(POLL_MILLIS);
            }
            System.out.println("routed");
        } catch (Exception e) {
            e.printStackTrace();
            // The broker's threads would keep a half-started JVM alive.
            System.exit(1);
        }
    }

    /** RocketMQ binds the replication port to every interface, and has no setting to say otherwise. */
    private static final class LoopbackReplication extends DefaultHAService {
        @Override
        public void start() throws Exception {
            int port = defaultMessageStore.getMessageStoreConfig().getHaListenPort();
            setField(AcceptSocketService.class, "socketAddressListen", acceptSocketService,
                new InetSocketAddress(InetAddress.getLoopbackAddress(), port));
            super.start();
        }
    }

    private static void setField(Class<?> owner, String name, Object target, Object value)
            throws ReflectiveOperationException {
        Field field = owner.getDeclaredField(name);
        field.setAccessible(true);
        field.set(target, value);
    }

    private static boolean isRouted(BrokerController broker) throws Exception {
        BrokerData group = broker.getBrokerOuterAPI().getBrokerClusterInfo().getBrokerAddrTable()
            .get(broker.getBrokerConfig().getBrokerName());
        return group != null && group.getBrokerAddrs().containsKey(broker.getBrokerConfig().getBrokerId());
    }
}
