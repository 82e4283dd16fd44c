package ringmq.harness;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static ringmq.harness.Waits.within;

import java.io.IOException;
import java.io.InputStream;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;

/** A name server and broker under test, RingMQ or Apache RocketMQ, on its own ports and folder. */
public final class Broker {
    public static final String NAME = "broker-a";
    public static final String CLUSTER = "DefaultCluster";

    private static final String PRODUCT = requiredProperty("broker.name");
    static final String PROGRAM = requiredProperty("broker.program");
    static final String HOST = "127.0.0.1";
    private static final boolean IS_PEER = PRODUCT.equals("RocketMQ");
    private static final Duration START_OR_STOP_LIMIT = IS_PEER ? Duration.ofMinutes(3) : Duration.ofSeconds(20);
    private static final List<String> PEER_SETTINGS = List.of(
        // By default RocketMQ sheds requests that queue for 200 ms, which busy cores would trigger,
        "--brokerFastFailureEnable", "false",
        "--osPageCacheBusyTimeOutMills", "30000",
        // and its name server can miss a change to one topic while another is being created.
        "--enableSingleTopicRegister", "true",
        // It notes a transaction's outcome up to 3 s late, and meanwhile checks it as if it were open.
        "--transactionOpBatchInterval", "20",
        // RingMQ has these on by default.
        "--enablePropertyFilter", "true",
        "--recallMessageEnable", "true");

    private final Ports ports;
    private final Path folder;
    private final List<String> settings;
    private volatile Process process;
    private int starts;

    /** Starts a broker on an empty store. The settings are flags, such as "--maxMessageSize", "1024". */
    Broker(String label, String... settings) throws IOException {
        this(label, Ports.findFree(), List.of(settings));
        start();
    }

    /** It is not yet started. */
    Broker(String label, Ports ports, List<String> settings) throws IOException {
        this.ports = ports;
        this.folder = Files.createTempDirectory(Files.createDirectories(Path.of("brokers").toAbsolutePath()), label);
        this.settings = settings;
        Runtime.getRuntime().addShutdownHook(new Thread(this::kill));
    }

    public String nameServerAddress() {
        return HOST + ":" + ports.nameServer();
    }

    public String address() {
        return HOST + ":" + ports.broker();
    }

    public InetSocketAddress socketAddress() {
        return new InetSocketAddress(HOST, ports.broker());
    }

    /** The lines of RingMQ's /metrics. */
    public List<String> metrics() throws IOException {
        try (InputStream page = URI.create("http://" + HOST + ":" + ports.http() + "/metrics").toURL()
            .openConnection(Proxy.NO_PROXY).getInputStream()) {
            return new String(page.readAllBytes(), UTF_8).lines().toList();
        }
    }

    /** Starts on the same ports and store as before, and waits for the ready line. */
    public void start() throws IOException {
        starts++;
        Path stdout = folder.resolve(starts + ".stdout");
        Path stderr = folder.resolve(starts + ".stderr");
        process = new ProcessBuilder(command()).redirectOutput(stdout.toFile()).redirectError(stderr.toFile()).start();
        within(START_OR_STOP_LIMIT).until(() -> !process.isAlive()
            || Files.readAllLines(stdout).stream().anyMatch(line -> line.startsWith(PRODUCT + " is ready")));
        assertTrue(process.isAlive(), PRODUCT + " did not start:\n" + Files.readString(stderr));
    }

    /** Sends SIGTERM, and expects a clean exit. */
    public void stop() {
        process.destroy();
        within(START_OR_STOP_LIMIT).alias("exit after SIGTERM").until(() -> !process.isAlive());
        assertEquals(0, process.exitValue(), "exit status after SIGTERM; logs are in " + folder);
    }

    /** Sends SIGKILL. RocketMQ's JVMs go first, or their script's death would stop them cleanly. */
    public void kill() {
        if (process == null || !process.isAlive()) {
            return;
        }
        List<ProcessHandle> children = process.children().toList();
        children.forEach(ProcessHandle::destroyForcibly);
        within(START_OR_STOP_LIMIT).until(() -> children.stream().noneMatch(ProcessHandle::isAlive));
        process.destroyForcibly().onExit().join();
    }

    /** Sends SIGSTOP to RingMQ, and waits until it has taken effect. Its connections stay open. */
    public void pause() throws IOException, InterruptedException {
        signal("STOP");
        within(START_OR_STOP_LIMIT).ignoreException(NoSuchFileException.class).until(this::isPaused);
    }

    public void resume() throws IOException, InterruptedException {
        signal("CONT");
    }

    private void signal(String name) throws IOException, InterruptedException {
        assertEquals(0, new ProcessBuilder("sh", "-c", "kill -" + name + " " + process.pid()).start().waitFor());
    }

    private boolean isPaused() throws IOException {
        try (Stream<Path> threads = Files.list(Path.of("/proc/" + process.pid() + "/task"))) {
            for (Path thread : threads.toList()) {
                if (!Files.readString(thread.resolve("status")).contains("(stopped)")) {
                    return false;
                }
            }
            return true;
        }
    }

    /** Kills the broker and deletes its store. Its output stays, to explain a failure. */
    void discard() throws IOException {
        boolean wasRunning = process.isAlive();
        kill();
        deleteStore();
        assertTrue(wasRunning, PRODUCT + " was not running at the end; logs are in " + folder);
    }

    void deleteStore() throws IOException {
        try (Stream<Path> paths = Files.walk(store())) {
            for (Path path : paths.sorted(Comparator.reverseOrder()).toList()) {
                Files.delete(path);
            }
        }
    }

    private Path store() {
        return folder.resolve("data");
    }

    private List<String> command() {
        List<String> command = new ArrayList<>(List.of(PROGRAM));
        command.addAll(IS_PEER ? PEER_SETTINGS : List.of("serve", "--httpListenPort", String.valueOf(ports.http())));
        command.addAll(List.of(
            "--storePathRootDir", store().toString(),
            "--namesrvListenPort", String.valueOf(ports.nameServer()),
            "--listenPort", String.valueOf(ports.broker())));
        command.addAll(settings);
        return command;
    }

    private static String requiredProperty(String name) {
        return Objects.requireNonNull(System.getProperty(name), name + " is not set; use tests/clients/run");
    }
}
