package ringmq.cluster;

import java.io.IOException;
import java.io.InputStream;
import java.net.Proxy;
import java.net.URI;
import java.net.URLConnection;
import java.nio.charset.StandardCharsets;
import java.util.Optional;

/** What a node's metrics say of its place in the cluster. */
record Gauges(boolean isMaster, long epoch, boolean isInSync, long inSyncMembers, long lagBytes) {
    private static final int TIMEOUT_MILLIS = 1000;

    /** Empty if the node does not answer. */
    static Optional<Gauges> fetch(String address) {
        try {
            URLConnection connection = URI.create("http://" + address + "/metrics").toURL()
                .openConnection(Proxy.NO_PROXY);
            connection.setConnectTimeout(TIMEOUT_MILLIS);
            connection.setReadTimeout(TIMEOUT_MILLIS);
            try (InputStream body = connection.getInputStream()) {
                return Optional.of(parse(new String(body.readAllBytes(), StandardCharsets.UTF_8)));
            }
        } catch (IOException unreachable) {
            return Optional.empty();
        }
    }

    private static Gauges parse(String page) {
        return new Gauges(value(page, "ringmq_role", "role=\"master\"") == 1, value(page, "ringmq_epoch", ""),
            value(page, "ringmq_in_sync", "") == 1, value(page, "ringmq_in_sync_members", ""),
            value(page, "ringmq_replication_lag_bytes", ""));
    }

    /** The highest of a gauge's series with this label, or -1 if it has none. */
    private static long value(String page, String name, String label) {
        return page.lines()
            .filter(line -> (line.startsWith(name + "{") || line.startsWith(name + " ")) && line.contains(label))
            .mapToLong(line -> (long) Double.parseDouble(line.substring(line.lastIndexOf(' ') + 1)))
            .max().orElse(-1);
    }
}
