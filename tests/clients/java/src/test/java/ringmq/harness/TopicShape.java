package ringmq.harness;

/** What a route says about a topic. */
public record TopicShape(int readQueues, int writeQueues, int permission) {
}
