package ringmq.cluster;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLongArray;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.impl.MQClientAPIImpl;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.remoting.exception.RemotingException;
import ringmq.cluster.History.Event;

/** The producers and readers that run through the faults. */
final class Workload {
    private static final int PRODUCERS = 6;
    private static final int SEND_TIMEOUT_MILLIS = 1000;
    /** One producer goes on sending to a deposed master, and waits long enough to hear it wake. */
    private static final int LAGGARD_MILLIS = 5000;
    private static final long SEND_GAP_MILLIS = 25;
    private static final long READ_GAP_MILLIS = 50;

    private final Cluster cluster;
    private final History history;
    private final MQClientAPIImpl readersApi;
    private final Progress progress = new Progress();
    private final List<CompletableFuture<Void>> threads = new ArrayList<>();
    /** For each queue, the offset after the highest that was acknowledged or read. */
    private final AtomicLongArray ends = new AtomicLongArray(Clients.QUEUES);
    private volatile long surgeEndMillis;
    private volatile boolean isStopping;

    Workload(Cluster cluster, History history) throws MQClientException {
        this.cluster = cluster;
        this.history = history;
        Clients.createTopic(cluster);
        for (int i = 0; i < PRODUCERS; i++) {
            // A client keeps a name server while it answers, so each node's gets a client of its own.
            String nameServers = i < cluster.nodes().size() ? cluster.nodes().get(i).nameServerAddress()
                : cluster.nameServers();
            DefaultMQProducer producer = i == PRODUCERS - 1
                ? Clients.impatientProducer("p" + i, nameServers, LAGGARD_MILLIS, LAGGARD_MILLIS)
                : Clients.impatientProducer("p" + i, nameServers, Clients.QUICK_POLL_MILLIS, SEND_TIMEOUT_MILLIS);
            spawn(() -> produce(producer));
        }
        readersApi = Clients.api(
            Clients.impatientProducer("readers", cluster.nameServers(), LAGGARD_MILLIS, SEND_TIMEOUT_MILLIS));
        readers(Event.READ).forEach(reader -> spawn(() -> tail(reader)));
    }

    /** Sends without a gap for a time, so that a fault finds writes under way and the log still stays small. */
    void surge(long millis) {
        surgeEndMillis = Time.nowMillis() + millis;
    }

    void awaitAcknowledgement(String when) {
        progress.mark();
        cluster.await("an acknowledged send " + when, progress::isMade);
    }

    /** Stops the clients, and then reads every queue of every node from its start. */
    void finish() {
        isStopping = true;
        threads.forEach(CompletableFuture::join);
        List<Reader> readers = readers(Event.FINAL);
        // Followers trail the master a little. If one never gets there, the checker says what it lacks.
        Time.waitFor(() -> {
            cluster.nodes().forEach(Node::requireNoCrash);
            boolean haveAllAnswered = true;
            for (Reader reader : readers) {
                haveAllAnswered &= catchUp(reader);
            }
            return haveAllAnswered && readers.stream().allMatch(reader -> reader.next() == ends.get(reader.queue()));
        });
    }

    private void produce(DefaultMQProducer producer) {
        for (int number = 0; !isStopping; number++) {
            String message = producer.getProducerGroup() + "-" + number;
            boolean isAcknowledged = send(producer, message, number % Clients.QUEUES);
            if (!isAcknowledged || Time.nowMillis() > surgeEndMillis) {
                Time.pass(SEND_GAP_MILLIS);
            }
        }
    }

    private boolean send(DefaultMQProducer producer, String message, int queue) {
        history.add(Event.SEND, message, queue);
        long begun = Time.nowMicros();
        try {
            SendResult result = producer.send(new Message(Clients.TOPIC, Bodies.of(message)), Clients.queue(queue));
            if (result.getSendStatus() == SendStatus.SEND_OK) {
                history.add(Event.ACK, message, result.getMessageQueue().getQueueId(), result.getQueueOffset());
                ends.accumulateAndGet(queue, result.getQueueOffset() + 1, Math::max);
                progress.succeed(begun);
                return true;
            }
            history.add(Event.UNSURE, message, result.getSendStatus());
        } catch (MQClientException | MQBrokerException | RemotingException | InterruptedException
                | IllegalStateException e) {
            // The client throws the last when a name server goes away under it.
            history.add(Event.UNSURE, message, e.toString().lines().findFirst().orElseThrow());
        }
        return false;
    }

    private void tail(Reader reader) {
        while (!isStopping) {
            catchUp(reader);
            Time.pass(READ_GAP_MILLIS);
        }
    }

    private boolean catchUp(Reader reader) {
        boolean isAtEnd = reader.catchUp();
        ends.accumulateAndGet(reader.queue(), reader.next(), Math::max);
        return isAtEnd;
    }

    private List<Reader> readers(Event event) {
        List<Reader> readers = new ArrayList<>();
        for (Node node : cluster.nodes()) {
            for (int queue = 0; queue < Clients.QUEUES; queue++) {
                readers.add(new Reader(readersApi, node, queue, history, event));
            }
        }
        return readers;
    }

    private void spawn(Runnable loop) {
        threads.add(CompletableFuture.runAsync(loop, task -> new Thread(task).start()));
    }
}
