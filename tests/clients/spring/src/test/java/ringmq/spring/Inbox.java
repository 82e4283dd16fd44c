package ringmq.spring;

import static java.nio.charset.StandardCharsets.UTF_8;
import static ringmq.spring.ApplicationTest.patiently;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.spring.core.RocketMQListener;

/** A listener that keeps what it is given, and fails on the body "poison". Subclasses add the annotation. */
abstract class Inbox implements RocketMQListener<MessageExt> {
    record Delivery(MessageExt message, long atMillis) {
        String body() {
            return new String(message.getBody(), UTF_8);
        }
    }

    private final List<Delivery> deliveries = new CopyOnWriteArrayList<>();

    @Override
    public void onMessage(MessageExt message) {
        Delivery delivery = new Delivery(message, System.currentTimeMillis());
        deliveries.add(delivery);
        if (delivery.body().equals("poison")) {
            throw new IllegalArgumentException("poison");
        }
    }

    /** Every delivery so far, once there are at least so many. */
    List<Delivery> await(int count) {
        return patiently().until(() -> List.copyOf(deliveries), all -> all.size() >= count);
    }

    List<String> bodies(int count) {
        return await(count).stream().map(Delivery::body).toList();
    }

    List<String> sortedBodies(int count) {
        return bodies(count).stream().sorted().toList();
    }
}
