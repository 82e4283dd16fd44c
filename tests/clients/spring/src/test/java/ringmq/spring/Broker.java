package ringmq.spring;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static ringmq.spring.ApplicationTest.patiently;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Random;
import java.util.stream.IntStream;
import org.springframework.util.FileSystemUtils;

/** The name server and broker under test, RingMQ or Apache RocketMQ, on its own ports and folder. */
final class Broker implements AutoCloseable {
    static final boolean IS_PEER = "RocketMQ".equals(System.getenv("BROKER_NAME"));
    /** Every delay level but the second. */
    static final Duration SHORT_DELAY = Duration.ofSeconds(1);
    static final Duration LEVEL_TWO_DELAY = Duration.ofSeconds(3);

    private static final Path LOG = Path.of("broker.log");

    // A broker also takes the ports two below and one above its own, so it needs a free block.
    private final int port = new Random().ints(1_500, 3_500).map(block -> block * 8)
        .filter(first -> IntStream.range(first, first + 8).allMatch(Broker::isFree)).findFirst().orElseThrow();
    private final Path store = Files.createTempDirectory("ringmq-spring-");
    private final Process process;

    Broker() throws IOException {
        List<String> command = new ArrayList<>();
        command.add(Objects.requireNonNull(System.getenv("BROKER_PROGRAM"), "no broker; use tests/clients/run"));
        command.addAll(List.of(System.getenv("BROKER_ARGUMENTS").split(" ")));
        command.addAll(List.of(
            "--storePathRootDir", store.toString(),
            "--namesrvListenPort", String.valueOf(port),
            "--listenPort", String.valueOf(port + 4),
            "--messageDelayLevel", "1s 3s" + " 1s".repeat(16),
            "--transactionTimeOut", "1000",
            "--transactionCheckInterval", "1000",
            "--transactionCheckMax", "1000",
            "--traceTopicEnable", "true"));
        process = new ProcessBuilder(command).redirectErrorStream(true).redirectOutput(LOG.toFile()).start();
        Runtime.getRuntime().addShutdownHook(new Thread(process::destroy));
        patiently().until(() -> !process.isAlive() || Files.readString(LOG).contains(" is ready"));
        assertTrue(process.isAlive(), "the broker did not start:\n" + Files.readString(LOG));
    }

    String nameServerAddress() {
        return "127.0.0.1:" + port;
    }

    String address() {
        return "127.0.0.1:" + (port + 4);
    }

    /** Sends SIGTERM, and expects a clean exit. */
    @Override
    public void close() throws IOException {
        process.destroy();
        patiently().until(() -> !process.isAlive());
        FileSystemUtils.deleteRecursively(store);
        assertEquals(0, process.exitValue(), "exit status after SIGTERM; see " + LOG.toAbsolutePath());
    }

    private static boolean isFree(int port) {
        try (ServerSocket socket = new ServerSocket(port, 1, InetAddress.getLoopbackAddress())) {
            return socket.isBound();
        } catch (IOException taken) {
            return false;
        }
    }
}
