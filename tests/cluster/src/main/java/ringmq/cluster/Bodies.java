package ringmq.cluster;

import java.nio.charset.StandardCharsets;
import java.util.Arrays;

/** A body follows from its message's name, so that a reader can tell any change to it. */
final class Bodies {
    private static final int MOST_REPEATS = 32;

    private Bodies() {
    }

    static byte[] of(String message) {
        int repeats = 1 + Math.floorMod(message.hashCode(), MOST_REPEATS);
        return (message + " ").repeat(repeats).getBytes(StandardCharsets.US_ASCII);
    }

    /** A body that has changed gets a name that was never sent. */
    static String messageIn(byte[] body) {
        String message = new String(body, StandardCharsets.US_ASCII).split("\\s", 2)[0];
        return Arrays.equals(body, of(message)) ? message : "garbled" + Arrays.hashCode(body);
    }
}
