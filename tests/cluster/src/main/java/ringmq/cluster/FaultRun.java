package ringmq.cluster;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.apache.rocketmq.client.exception.MQClientException;
import ringmq.cluster.History.Event;

/** The fault run. Its arguments are the program, a folder, the number of faults and the seed. */
public final class FaultRun {
    /** One fault in this many is followed by the next before the cluster has recovered. */
    private static final int OVERLAP_ONE_IN = 4;

    private FaultRun() {
    }

    public static void main(String[] args) throws IOException {
        Path folder = Path.of(args[1]);
        int count = Integer.parseInt(args[2]);
        long seed = Long.parseLong(args[3]);
        System.out.println(count + " faults, with --seed " + seed);
        Cluster cluster = new Cluster(Path.of(args[0]), folder);
        cluster.runAndExit(() -> {
            Path file = folder.resolve("history");
            try (History history = new History(file)) {
                record(cluster, history, count, new Random(seed));
            }
            check(cluster, file);
        });
    }

    private static void record(Cluster cluster, History history, int count, Random random) throws MQClientException {
        Workload workload = new Workload(cluster, history);
        Nemesis nemesis = new Nemesis(cluster, workload, history);
        workload.awaitAcknowledgement("at the start");
        nemesis.copyStores();
        workload.awaitAcknowledgement("after the first restart");

        int done = 0;
        boolean isRecovering = false;
        for (Fault fault : schedule(count, random)) {
            System.out.printf("%4d s  %3d  %s%s%n", Time.nowMillis() / 1000, ++done, fault,
                isRecovering ? ", during the recovery" : "");
            nemesis.inflict(fault, random.nextLong());
            isRecovering = !isRecovering && done < count && random.nextInt(OVERLAP_ONE_IN) == 0;
            if (!isRecovering) {
                workload.awaitAcknowledgement("after " + fault + " was healed");
                history.add(Event.MASTER, cluster.awaitMaster());
            }
        }
        cluster.awaitAllInSync();
        workload.finish();
    }

    /** Shuffled rounds of every kind. The first fault is sure to change the master, however short the run. */
    private static List<Fault> schedule(int count, Random random) {
        List<Fault> faults = new ArrayList<>();
        while (faults.size() <= count) {
            List<Fault> round = new ArrayList<>(List.of(Fault.values()));
            Collections.shuffle(round, random);
            faults.addAll(round);
        }
        Collections.swap(faults, 0, faults.indexOf(Fault.KILL_MASTER));
        return faults.subList(0, count);
    }

    private static void check(Cluster cluster, Path file) throws IOException {
        Checker checker;
        try (Stream<String> lines = Files.lines(file)) {
            checker = new Checker(cluster.nodes().stream().map(Node::toString).toList(), lines);
        }
        System.out.print(checker.summary());
        if (!checker.violations().isEmpty()) {
            throw new AssertionError("the history breaks " + checker.violations().keySet());
        }
        System.out.println("The history holds.");
    }
}
