package ringmq.cluster;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;

/** What the clients and the driver saw, as a file with one event a line: its time, its kind and its fields. */
final class History implements AutoCloseable {
    enum Event {
        /** Message and queue, written before the attempt. A message is PRODUCER-NUMBER. */
        SEND,
        /** Message, queue and offset, from a SEND_OK. */
        ACK,
        /** Message and reason. It may or may not be stored. */
        UNSURE,
        /** Message, queue, offset and node, from a reader that tails the queue during the faults. */
        READ,
        /** The same, from reading the healed cluster from its start. */
        FINAL,
        /** The node that was then the master. */
        MASTER,
        /** The kind of a fault, as it begins. */
        FAULT,
    }

    private final Writer file;
    private boolean isClosed;

    History(Path path) throws IOException {
        file = Files.newBufferedWriter(path);
    }

    /** Clients may outlive a run that fails, so what comes after the close is dropped. */
    synchronized void add(Event event, Object... fields) {
        if (isClosed) {
            return;
        }
        StringBuilder line = new StringBuilder().append(Instant.now()).append(' ').append(event);
        for (Object field : fields) {
            line.append(' ').append(field);
        }
        try {
            file.append(line).append('\n');
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    @Override
    public synchronized void close() throws IOException {
        isClosed = true;
        file.close();
    }
}
