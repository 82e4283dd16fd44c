package ringmq.cluster;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;

/** Times failovers. Its arguments are the program, a folder, the kills and the kills with stock clients. */
public final class FailoverTiming {
    private static final long RESTART_MILLIS = 1000;
    private static final long STOCK_POLL_MILLIS = new DefaultMQProducer().getPollNameServerInterval();
    /** A stock client's delay depends on when its next poll is, so these are spread over the interval. */
    private static final int STOCK_PAIRS = 6;

    private final Cluster cluster;
    private final List<Probe> probes = new ArrayList<>();
    private final List<String> rows = new ArrayList<>();

    private enum Death {
        FOR_GOOD("stays down"), BRIEF("restarts after 1 s"), OF_LEADER("led the controllers");

        private final String text;

        Death(String text) {
            this.text = text;
        }
    }

    private FailoverTiming(Cluster cluster) {
        this.cluster = cluster;
    }

    public static void main(String[] args) throws IOException {
        int kills = Integer.parseInt(args[2]);
        int stockKills = Integer.parseInt(args[3]);
        Cluster cluster = new Cluster(Path.of(args[0]), Path.of(args[1]));
        cluster.runAndExit(() -> new FailoverTiming(cluster).run(kills, stockKills));
    }

    private void run(int kills, int stockKills) throws MQClientException {
        Clients.createTopic(cluster);
        // It runs throughout, as the consumers wait for its messages.
        probes.add(Probe.refetchingProducer(cluster.nameServers()));
        for (Death death : Death.values()) {
            measure(kills, death, 0);
        }
        if (stockKills > 0) {
            probes.clear();
            for (int pair = 0; pair < STOCK_PAIRS; pair++) {
                probes.add(Probe.stockProducer(cluster.nameServers(), "producer" + pair));
                probes.add(Probe.stockConsumer(cluster.nameServers(), "consumer" + pair));
                Time.pass(STOCK_POLL_MILLIS / STOCK_PAIRS);
            }
            measure(stockKills, Death.FOR_GOOD, STOCK_POLL_MILLIS);
            measure(stockKills, Death.BRIEF, STOCK_POLL_MILLIS);
        }
        System.out.printf("%n%-22s %-20s %10s %7s %7s %7s %7s%n", "Seconds until served", "The killed node",
            "role moved", "samples", "min", "median", "max");
        rows.forEach(System.out::println);
    }

    private void measure(int kills, Death death, long pollMillis) {
        String variant = death.text;
        boolean restarts = death == Death.BRIEF;
        Map<String, List<Double>> seconds = new LinkedHashMap<>();
        int moves = 0;
        for (int kill = 1; kill <= kills; kill++) {
            cluster.awaitAllInSync();
            if (death == Death.OF_LEADER) {
                cluster.handOverToLeader();
                cluster.awaitAllInSync();
            }
            probes.forEach(probe -> probe.progress().mark());
            awaitProbes();

            Node master = cluster.awaitMaster();
            long killedMicros = Time.nowMicros();
            cluster.kill(List.of(master));
            probes.forEach(probe -> probe.progress().mark());
            if (restarts) {
                Time.pass(killedMicros / 1000 + RESTART_MILLIS - Time.nowMillis());
                cluster.start(List.of(master));
            }
            Node successor = cluster.awaitMaster();
            long electedMillis = Time.nowMillis();
            awaitProbes();
            for (Probe probe : probes) {
                seconds.computeIfAbsent(probe.kind(), none -> new ArrayList<>())
                    .add((probe.progress().firstMicros() - killedMicros) / 1e6);
            }
            moves += successor == master ? 0 : 1;
            System.out.printf("Kill %d of %d: %s %s, and %s is the master%n", kill, kills, master, variant, successor);

            if (!restarts) {
                cluster.start(List.of(master));
            }
            // A client can be served on an old route, and the next kill must find it with the present one.
            Time.pass(electedMillis + pollMillis + RESTART_MILLIS - Time.nowMillis());
        }
        String moved = moves + " of " + kills;
        seconds.forEach((kind, samples) -> rows.add(row(kind, variant, moved, samples)));
    }

    private void awaitProbes() {
        probes.forEach(probe -> cluster.await("a " + probe.kind() + " to be served", probe.progress()::isMade));
    }

    private static String row(String kind, String variant, String moved, List<Double> samples) {
        List<Double> sorted = samples.stream().sorted().toList();
        int count = sorted.size();
        double median = (sorted.get((count - 1) / 2) + sorted.get(count / 2)) / 2;
        return "%-22s %-20s %10s %7d %7.2f %7.2f %7.2f".formatted(kind, variant, moved, count, sorted.get(0), median,
            sorted.get(count - 1));
    }
}
