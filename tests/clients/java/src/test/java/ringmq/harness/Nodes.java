package ringmq.harness;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertAll;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotSame;
import static ringmq.harness.Waits.PATIENCE;
import static ringmq.harness.Waits.within;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.ToIntFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The RingMQ brokers of one group, each with a name server, on loopback ports of their own. */
public final class Nodes {
    private final String label;
    private final List<Ports> ports;
    private final List<Broker> brokers = new CopyOnWriteArrayList<>();
    private final List<Broker> killed = new CopyOnWriteArrayList<>();

    /** Finds ports for this many brokers, and starts none. */
    Nodes(String label, int count) {
        this.label = label;
        ports = Stream.generate(Ports::findFree).limit(count).toList();
    }

    /** Starts the next broker with a role that is set by hand. The settings are flags. */
    public Broker startAs(String role, String... settings) throws IOException {
        return startNext(List.of("--brokerRole", role, "--brokerId", String.valueOf(brokers.size()),
            "--namesrvAddr", addresses(Ports::nameServer)), settings);
    }

    /** Starts all brokers in controller mode, and waits until they are in sync. */
    void startWithControllers(String... settings) throws IOException {
        for (Ports next : ports) {
            startNext(List.of("--enableControllerMode", "true", "--controllerAddr", addresses(Ports::controller),
                "--controllerListenPort", String.valueOf(next.controller())), settings);
        }
        awaitInSync();
    }

    /** Waits for there to be exactly one master. */
    public Broker master() {
        return within(PATIENCE).alias("one master").until(this::masters, masters -> masters.size() == 1).get(0);
    }

    /** Runs `ringmq cluster hand-over`, and returns the old master, which is still up. */
    public Broker handOver() {
        awaitInSync();
        Broker old = master();
        assertDoesNotThrow(() -> {
            Process command = new ProcessBuilder(Broker.PROGRAM, "cluster", "hand-over",
                "--controllerAddr", addresses(Ports::controller)).redirectErrorStream(true).start();
            String output = new String(command.getInputStream().readAllBytes(), UTF_8);
            assertEquals(0, command.waitFor(), output);
        });
        within(PATIENCE).untilAsserted(() -> assertNotSame(old, master(), "the master after a hand-over"));
        return old;
    }

    /** Sends SIGKILL to the master, which stays down. */
    public void killMaster() {
        Broker master = master();
        killed.add(master);
        master.kill();
    }

    /** Waits until the master of a pair counts its slave as caught up. */
    public void awaitSlave() {
        within(PATIENCE).alias("a slave").until(() -> reports(master(), "ringmq_slaves", "", 1));
    }

    /** Those that are up, since a 5.x consumer fails to start if the first one that it tries is down. */
    public String nameServers() {
        return brokers.stream().filter(broker -> !killed.contains(broker)).map(Broker::nameServerAddress)
            .collect(Collectors.joining(";"));
    }

    void discard() {
        assertAll(brokers.stream().map(broker -> killed.contains(broker) ? broker::deleteStore : broker::discard));
    }

    private void awaitInSync() {
        within(PATIENCE).alias("all in sync")
            .until(() -> reports(master(), "ringmq_in_sync_members", "", ports.size()));
    }

    private List<Broker> masters() throws IOException {
        List<Broker> masters = new ArrayList<>();
        for (Broker broker : brokers) {
            if (!killed.contains(broker) && reports(broker, "ringmq_role", "role=\"master\"", 1)) {
                masters.add(broker);
            }
        }
        return masters;
    }

    private static boolean reports(Broker broker, String metric, String label, int value) throws IOException {
        return broker.metrics().stream()
            .anyMatch(line -> line.startsWith(metric + "{") && line.contains(label) && line.endsWith("} " + value));
    }

    private Broker startNext(List<String> role, String... settings) throws IOException {
        Broker broker = new Broker(label + "-node" + brokers.size() + "-", ports.get(brokers.size()),
            Stream.concat(role.stream(), Stream.of(settings)).toList());
        brokers.add(broker);
        broker.start();
        return broker;
    }

    private String addresses(ToIntFunction<Ports> port) {
        return ports.stream().map(each -> Broker.HOST + ":" + port.applyAsInt(each)).collect(Collectors.joining(";"));
    }
}
