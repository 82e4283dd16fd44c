package ringmq.cluster;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.ProcessBuilder.Redirect;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Instant;
import java.util.Optional;

/** One `ringmq serve`, in the network namespace that `isolate` made for it. */
final class Node {
    private static final int BROKER_PORT = 10911;
    private static final int NAME_SERVER_PORT = 9876;
    private static final int CONTROLLER_PORT = 9878;
    private static final int HTTP_PORT = 5557;
    private static final String NOBODY = "02:00:00:00:00:ff";

    private final int number;
    private final Path program;
    private final String cpus;
    private final Path store;
    private final Path copy;
    private final Path log;
    private final Path banner;
    /** Null while the node is meant to be down. */
    private Process process;
    private boolean isPaused;

    Node(int number, Path program, Path folder, String cpus) {
        this.number = number;
        this.program = program;
        this.cpus = cpus;
        store = folder.resolve(this + ".store");
        copy = folder.resolve(this + ".copy");
        log = folder.resolve(this + ".log");
        banner = folder.resolve(this + ".out");
    }

    String brokerAddress() {
        return ip() + ":" + BROKER_PORT;
    }

    String nameServerAddress() {
        return ip() + ":" + NAME_SERVER_PORT;
    }

    String controllerAddress() {
        return ip() + ":" + CONTROLLER_PORT;
    }

    void launch(String controllers) {
        note("start on CPUs " + cpus);
        try {
            process = new ProcessBuilder("nsenter", "--net=/run/netns/" + this, "taskset", "-c", cpus,
                program.toString(), "serve", "--storePathRootDir", store.toString(), "--brokerIP1", ip(),
                "--allowAnonymous", "true", "--enableControllerMode", "true", "--controllerAddr", controllers)
                .redirectOutput(banner.toFile()).redirectError(Redirect.appendTo(log.toFile())).start();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    boolean isReady() {
        return read(banner).contains("RingMQ is ready");
    }

    void requireNoCrash() {
        if (process != null && !process.isAlive()) {
            throw new AssertionError(this + " exited by itself, with status " + process.exitValue());
        }
    }

    /** A thread can panic without ending its process. */
    void requireNoPanic() {
        if (read(log).contains("panicked at")) {
            throw new AssertionError(this + " has a panic in its log");
        }
    }

    /** Sends the signal without waiting, so that several nodes can die at one moment. */
    void beginKill() {
        requireNoCrash();
        process.destroyForcibly();
        note("kill -9");
    }

    int awaitExit() {
        Process ending = process;
        process = null;
        Time.require(this + " to exit", () -> !ending.isAlive());
        return ending.exitValue();
    }

    void terminate() {
        signal("TERM");
        int status = awaitExit();
        if (status != 0) {
            throw new AssertionError(this + " exited with status " + status + " on SIGTERM");
        }
    }

    void pause() {
        signal("STOP");
        isPaused = true;
    }

    void resume() {
        signal("CONT");
        isPaused = false;
    }

    /** Frames go to a hardware address that nobody has. A blackhole route would give the sender an error. */
    void cutPathTo(Node other) {
        note("cut the path to " + other);
        setNeighbour(other, NOBODY);
    }

    void healPathTo(Node other) {
        note("heal the path to " + other);
        setNeighbour(other, "02:00:00:00:00:0" + other.number);
    }

    void copyStore() {
        note("copy the store");
        replace(copy, store);
    }

    void rollBackStore() {
        note("roll the store back to its last copy");
        replace(store, copy);
    }

    void emptyStore() {
        note("empty the store");
        Command.run("find", store, "-mindepth", 1, "-delete");
    }

    Optional<Gauges> gauges() {
        return process == null || isPaused ? Optional.empty() : Gauges.fetch(ip() + ":" + HTTP_PORT);
    }

    @Override
    public String toString() {
        return "node" + number;
    }

    private String ip() {
        return "192.0.2." + number;
    }

    private void setNeighbour(Node other, String hardwareAddress) {
        Command.run("ip", "-n", this, "neighbour", "replace", other.ip(), "dev", "eth0", "lladdr", hardwareAddress,
            "nud", "permanent");
    }

    private void signal(String name) {
        requireNoCrash();
        note("SIG" + name);
        // The shell's kill, as the program of that name may not be installed.
        Command.run("sh", "-c", "kill -" + name + " " + process.pid());
    }

    private static void replace(Path target, Path source) {
        Command.run("rm", "-rf", target);
        Command.run("cp", "--archive", "--sparse=always", source, target);
    }

    /** Puts what was done to the node among its own log lines. */
    private void note(String text) {
        try {
            Files.writeString(log, Instant.now() + " ==== " + text + "\n", StandardOpenOption.CREATE,
                StandardOpenOption.APPEND);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static String read(Path file) {
        try {
            return Files.readString(file, StandardCharsets.ISO_8859_1);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
