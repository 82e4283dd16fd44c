package ringmq.harness;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.Random;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;

/** The loopback ports of one broker. */
record Ports(int nameServer, int broker, int http, int controller) {
    // Below the kernel's ephemeral range, so no outgoing connection takes a port during a restart.
    private static final int FIRST = 12_000;
    private static final int BLOCKS = 2_000;
    private static final int BLOCK_SIZE = 8;
    private static final AtomicInteger NEXT_BLOCK = new AtomicInteger(new Random().nextInt(BLOCKS));

    /** Finds a free block, since a broker also takes the ports two below and one above its own. */
    static Ports findFree() {
        for (int tried = 0; tried < BLOCKS; tried++) {
            int base = FIRST + NEXT_BLOCK.getAndIncrement() % BLOCKS * BLOCK_SIZE;
            if (IntStream.range(base, base + BLOCK_SIZE).allMatch(Ports::isFree)) {
                return new Ports(base, base + 4, base + 1, base + 6);
            }
        }
        throw new IllegalStateException("no free block of loopback ports");
    }

    private static boolean isFree(int port) {
        try (ServerSocket socket = new ServerSocket(port, 1, InetAddress.getLoopbackAddress())) {
            return socket.isBound();
        } catch (IOException taken) {
            return false;
        }
    }
}
