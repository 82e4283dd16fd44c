package ringmq.cluster;

import java.util.List;
import java.util.Random;
import java.util.function.Consumer;
import java.util.function.Supplier;
import ringmq.cluster.History.Event;

/** Inflicts faults, within what a cluster promises to survive, and heals them. */
final class Nemesis {
    /** These straddle the time that a failover takes, so that a fault can end at any step of one. */
    private static final int BRIEF_MILLIS = 2000;
    private static final int CUT_MILLIS = 4000;
    private static final int LINGER_MILLIS = 1000;
    private static final int SURGE_MILLIS = 100;

    private final Cluster cluster;
    private final Workload workload;
    private final History history;
    private final Random random = new Random();
    /** Whether a node has lost data since all three were last in sync. */
    private boolean isRebuilding;

    Nemesis(Cluster cluster, Workload workload, History history) {
        this.cluster = cluster;
        this.workload = workload;
        this.history = history;
    }

    /** Gives each node a copy to be rolled back to. Later kills renew it. */
    void copyStores() {
        cluster.kill(cluster.nodes());
        cluster.nodes().forEach(Node::copyStore);
        cluster.start(cluster.nodes());
    }

    /** A seed for each fault keeps the choices of one from depending on how those before it went. */
    void inflict(Fault fault, long seed) {
        random.setSeed(seed);
        history.add(Event.FAULT, fault);
        fault.inflict(this);
    }

    Node master() {
        surge();
        Node master = cluster.awaitMaster();
        history.add(Event.MASTER, master);
        return master;
    }

    /** It does not wait for a master, so it can strike during an election. */
    Node follower() {
        surge();
        return pick(cluster.others(cluster.master().orElse(null)));
    }

    void killUntilOthersServe(Supplier<Node> victim) {
        awaitRebuild();
        Node node = victim.get();
        cluster.kill(List.of(node));
        if (random.nextBoolean()) {
            node.copyStore();
        }
        awaitOthers(node);
        cluster.start(List.of(node));
    }

    void killBriefly(Node node) {
        cluster.kill(List.of(node));
        passUpTo(BRIEF_MILLIS);
        cluster.start(List.of(node));
    }

    /** The second dies during the election, or just after it has won. */
    void killMasterAndAnother() {
        Node first = master();
        cluster.kill(List.of(first));
        passUpTo(BRIEF_MILLIS + LINGER_MILLIS);
        Node any = pick(cluster.others(first));
        Node second = cluster.master().orElse(any);
        cluster.kill(List.of(second));
        startOneByOne(List.of(first, second));
    }

    void killAll() {
        surge();
        cluster.kill(cluster.nodes());
        startOneByOne(cluster.nodes());
    }

    void pauseUntilOthersServe(Supplier<Node> victim) {
        awaitRebuild();
        Node node = victim.get();
        node.pause();
        awaitOthers(node);
        node.resume();
    }

    void pauseBriefly(Node node) {
        node.pause();
        passUpTo(BRIEF_MILLIS);
        node.resume();
    }

    /** Clients still reach the node. */
    void isolateUntilOthersServe(Supplier<Node> victim) {
        awaitRebuild();
        Node node = victim.get();
        cluster.others(node).forEach(other -> cut(node, other));
        awaitOthers(node);
        cluster.others(node).forEach(other -> heal(node, other));
    }

    void cutOneLink() {
        surge();
        List<Node> ends = cluster.others(pick(cluster.nodes()));
        cut(ends.get(0), ends.get(1));
        passUpTo(CUT_MILLIS);
        heal(ends.get(0), ends.get(1));
    }

    /** The master is not heard, or does not hear, by one of its peers or by both. */
    void cutOneWay() {
        Node node = master();
        List<Node> peers = random.nextBoolean() ? cluster.others(node) : List.of(pick(cluster.others(node)));
        boolean isOutward = random.nextBoolean();
        for (Node peer : peers) {
            (isOutward ? node : peer).cutPathTo(isOutward ? peer : node);
        }
        passUpTo(CUT_MILLIS);
        peers.forEach(peer -> heal(node, peer));
    }

    void terminate(Node node) {
        node.terminate();
        passUpTo(LINGER_MILLIS);
        cluster.start(List.of(node));
    }

    void handOver() {
        cluster.awaitAllInSync();
        Node old = master();
        // An election that an earlier fault set off may get in its way.
        cluster.await("a hand-over to be accepted", () -> cluster.administer("hand-over").status() == 0);
        cluster.await("the role to leave " + old, () -> cluster.master().filter(node -> node != old).isPresent());
    }

    void loseData(Supplier<Node> victim, Consumer<Node> loss) {
        awaitRebuild();
        Node node = victim.get();
        cluster.kill(List.of(node));
        loss.accept(node);
        isRebuilding = true;
        // Back at once, the node may be there before the others have missed it.
        if (random.nextBoolean()) {
            passUpTo(BRIEF_MILLIS);
        }
        cluster.start(List.of(node));
    }

    /** Until it is over, one more node that is lost or away makes two. */
    private void awaitRebuild() {
        if (isRebuilding) {
            cluster.awaitAllInSync();
            isRebuilding = false;
        }
    }

    private void awaitOthers(Node absent) {
        workload.awaitAcknowledgement("without " + absent);
        cluster.master().ifPresent(master -> history.add(Event.MASTER, master));
        passUpTo(LINGER_MILLIS);
    }

    private void startOneByOne(List<Node> nodes) {
        int first = random.nextInt(nodes.size());
        for (int i = 0; i < nodes.size(); i++) {
            passUpTo(LINGER_MILLIS / 2);
            cluster.start(List.of(nodes.get((first + i) % nodes.size())));
        }
    }

    /** The surge outlasts this call, and so meets the fault that follows. */
    private void surge() {
        workload.surge(3 * SURGE_MILLIS);
        passUpTo(SURGE_MILLIS);
    }

    private static void cut(Node one, Node other) {
        one.cutPathTo(other);
        other.cutPathTo(one);
    }

    private static void heal(Node one, Node other) {
        one.healPathTo(other);
        other.healPathTo(one);
    }

    private Node pick(List<Node> nodes) {
        return nodes.get(random.nextInt(nodes.size()));
    }

    private void passUpTo(int millis) {
        Time.pass(random.nextInt(millis));
    }
}
