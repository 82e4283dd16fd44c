package ringmq.cluster;

/** Notes the first success of anything begun after a mark. What was under way before it proves nothing. */
final class Progress {
    private static final long NEVER = Long.MAX_VALUE;

    private long markMicros;
    private long firstMicros = NEVER;

    synchronized void mark() {
        markMicros = Time.nowMicros();
        firstMicros = NEVER;
    }

    synchronized void succeed(long begunMicros) {
        if (begunMicros > markMicros) {
            firstMicros = Math.min(firstMicros, Time.nowMicros());
        }
    }

    synchronized boolean isMade() {
        return firstMicros != NEVER;
    }

    synchronized long firstMicros() {
        return firstMicros;
    }
}
