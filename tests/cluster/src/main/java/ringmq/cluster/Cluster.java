package ringmq.cluster;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** The three nodes, and what can be asked of them together. */
final class Cluster {
    private final Path program;
    private final Path folder;
    private final List<Node> nodes;

    interface Trial {
        void run() throws Exception;
    }

    /** The first node has one core and the others two, so that their numbers of shards differ. */
    Cluster(Path program, Path folder) throws IOException {
        this.program = program;
        this.folder = folder;
        List<String> cpus = allowedCpus();
        nodes = IntStream.rangeClosed(1, 3).mapToObj(number -> new Node(number, program, folder,
            cpus.stream().limit(number == 1 ? 1 : 2).collect(Collectors.joining(",")))).toList();
    }

    /** Starts the nodes, runs the trial and ends the JVM. The folder is kept only after a failure. */
    void runAndExit(Trial trial) {
        int status = 1;
        try {
            start(nodes);
            awaitAllInSync();
            trial.run();
            kill(nodes);
            nodes.forEach(Node::requireNoPanic);
            Command.run("rm", "-rf", folder);
            status = 0;
        } catch (Exception | AssertionError failure) {
            System.err.print("FAILED: ");
            failure.printStackTrace();
            nodes.forEach(node -> System.err.println(node + ": " + node.gauges().map(Gauges::toString).orElse("down")));
            System.err.println(administer("status").output());
            System.err.println("The logs and stores are in " + folder);
        } finally {
            // The clients' threads would keep the JVM alive, and the nodes end with it.
            Runtime.getRuntime().halt(status);
        }
    }

    List<Node> nodes() {
        return nodes;
    }

    List<Node> others(Node node) {
        return nodes.stream().filter(other -> other != node).toList();
    }

    String nameServers() {
        return addresses(Node::nameServerAddress);
    }

    void start(List<Node> some) {
        some.forEach(node -> node.launch(addresses(Node::controllerAddress)));
        some.forEach(node -> await(node + " to be ready", node::isReady));
    }

    void kill(List<Node> some) {
        some.forEach(Node::beginKill);
        some.forEach(Node::awaitExit);
    }

    Command administer(String action) {
        return Command.attempt(program, "cluster", action, "--controllerAddr", addresses(Node::controllerAddress));
    }

    /** Makes the node whose controller leads the master, so that its death takes two elections. */
    void handOverToLeader() {
        await("the leading controller's node to be the master", () -> {
            String status = administer("status").output();
            return nodes.stream().filter(node -> status.contains(node.controllerAddress() + "  leads"))
                .anyMatch(node -> Command.attempt(program, "cluster", "hand-over", "--to", node.brokerAddress(),
                    "--controllerAddr", addresses(Node::controllerAddress)).status() == 0);
        });
    }

    /** A deposed master may still claim the role, so the highest epoch decides. */
    Optional<Node> master() {
        Node master = null;
        long epoch = Long.MIN_VALUE;
        for (Node node : nodes) {
            Optional<Gauges> claim = node.gauges().filter(Gauges::isMaster);
            if (claim.isPresent() && claim.get().epoch() > epoch) {
                master = node;
                epoch = claim.get().epoch();
            }
        }
        return Optional.ofNullable(master);
    }

    Node awaitMaster() {
        AtomicReference<Node> found = new AtomicReference<>();
        await("a master", () -> found.updateAndGet(none -> master().orElse(null)) != null);
        return found.get();
    }

    void awaitAllInSync() {
        await("a master with all three nodes in sync", () -> {
            List<Gauges> all = nodes.stream().flatMap(node -> node.gauges().stream()).toList();
            return all.stream().filter(Gauges::isInSync).count() == nodes.size()
                && all.stream().anyMatch(gauges -> gauges.isMaster() && gauges.inSyncMembers() == nodes.size());
        });
    }

    /** Fails at once if a node crashes meanwhile. */
    void await(String what, BooleanSupplier condition) {
        Time.require(what, () -> {
            nodes.forEach(Node::requireNoCrash);
            return condition.getAsBoolean();
        });
    }

    private String addresses(Function<Node, String> address) {
        return nodes.stream().map(address).collect(Collectors.joining(";"));
    }

    private static List<String> allowedCpus() throws IOException {
        String ranges = Files.readAllLines(Path.of("/proc/self/status")).stream()
            .filter(line -> line.startsWith("Cpus_allowed_list:")).findFirst().orElseThrow().split("\\s+")[1];
        return Arrays.stream(ranges.split(",")).map(range -> range.split("-"))
            .flatMapToInt(ends -> IntStream.rangeClosed(Integer.parseInt(ends[0]),
                Integer.parseInt(ends[ends.length - 1])))
            .mapToObj(Integer::toString).toList();
    }
}
