package ringmq.cluster;

import java.util.ArrayList;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
import ringmq.cluster.History.Event;

/** Judges a history. */
final class Checker {
    enum Rule {
        /** In the end every node has each acknowledged message at its acknowledged offset. */
        NOTHING_LOST,
        /** And also each other message that was read, from any node. */
        NOTHING_VANISHES,
        /** In a queue, a producer's acknowledged messages lie in the order that it sent them. */
        IN_ORDER,
        /** Acknowledgements and reads never show two messages at one offset. */
        ONE_MESSAGE_AN_OFFSET,
        /** Nor one message at two offsets. */
        ONE_OFFSET_A_MESSAGE,
        /** Whatever is shown was sent, to that queue and with that body. */
        NOTHING_INVENTED,
        /** The final reads give each queue's offsets one by one from zero. */
        NO_GAPS,
        /** There were enough acknowledgements, reads and changes of master for the rest to mean something. */
        NOT_VACUOUS,
    }

    private record Place(int queue, long offset) {
    }

    /** A queue, as one node holds it or one producer sends to it. */
    private record Lane(String owner, int queue) {
    }

    private static final int FAULTS_FOR_EACH_MASTER_CHANGE = 10;
    private static final int EXAMPLES = 5;

    private final Map<Rule, List<String>> violations = new EnumMap<>(Rule.class);
    private final Map<Event, Long> counts = new EnumMap<>(Event.class);
    private final Map<String, Long> faults = new TreeMap<>();
    private final Map<String, Integer> queueSentTo = new HashMap<>();
    private final Set<String> acknowledged = new HashSet<>();
    private final Map<Place, String> messageAt = new HashMap<>();
    private final Map<String, Place> placeOf = new LinkedHashMap<>();
    private final Map<Lane, Long> lastAcknowledged = new HashMap<>();
    private final Map<Lane, Map<Long, String>> finalReads = new HashMap<>();
    private String master;
    private long masterChanges;

    Checker(List<String> nodes, Stream<String> history) {
        history.forEachOrdered(this::take);
        nodes.forEach(this::checkFinalReads);
        checkSubstance();
    }

    Map<Rule, List<String>> violations() {
        return violations;
    }

    String summary() {
        StringBuilder text = new StringBuilder();
        String row = "%-28s %8d%n";
        faults.forEach((kind, count) -> text.append(row.formatted(kind, count)));
        text.append(row.formatted("faults", count(Event.FAULT)))
            .append(row.formatted("changes of master seen", masterChanges))
            .append(row.formatted("sends acknowledged", count(Event.ACK)))
            .append(row.formatted("sends not acknowledged", count(Event.UNSURE)))
            .append(row.formatted("  of which stored", placeOf.size() - acknowledged.size()))
            .append(row.formatted("reads during the faults", count(Event.READ)))
            .append(row.formatted("final reads", count(Event.FINAL)));
        violations.forEach((rule, cases) -> {
            text.append(row.formatted("BROKEN " + rule, cases.size()));
            cases.stream().limit(EXAMPLES).forEach(example -> text.append("  ").append(example).append('\n'));
        });
        return text.toString();
    }

    private void take(String line) {
        String[] words = line.split(" ");
        Event event = Event.valueOf(words[1]);
        String subject = words[2];
        counts.merge(event, 1L, Long::sum);
        switch (event) {
            case SEND -> queueSentTo.put(subject, Integer.parseInt(words[3]));
            case ACK -> acknowledge(subject, show(words, line), line);
            case READ -> show(words, line);
            case FINAL -> readFinally(subject, show(words, line), words[5], line);
            case FAULT -> faults.merge(subject, 1L, Long::sum);
            case MASTER -> {
                masterChanges += master == null || master.equals(subject) ? 0 : 1;
                master = subject;
            }
            // An unsure send promises nothing.
            default -> { }
        }
    }

    /** Takes the claim of an acknowledgement or a read, that a message is at a place. */
    private Place show(String[] words, String line) {
        String message = words[2];
        Place place = new Place(Integer.parseInt(words[3]), Long.parseLong(words[4]));
        if (queueSentTo.getOrDefault(message, -1) != place.queue) {
            violate(Rule.NOTHING_INVENTED, line);
        }
        String earlier = messageAt.putIfAbsent(place, message);
        if (earlier != null && !earlier.equals(message)) {
            violate(Rule.ONE_MESSAGE_AN_OFFSET, line + ", where " + earlier + " was");
        }
        Place former = placeOf.putIfAbsent(message, place);
        if (former != null && !former.equals(place)) {
            violate(Rule.ONE_OFFSET_A_MESSAGE, line + ", but it was at " + former);
        }
        return place;
    }

    /** A producer waits for each answer, so its acknowledgements come in the order of its sends. */
    private void acknowledge(String message, Place place, String line) {
        acknowledged.add(message);
        Long last = lastAcknowledged.put(new Lane(message.split("-")[0], place.queue), place.offset);
        if (last != null && last >= place.offset) {
            violate(Rule.IN_ORDER, line + ", after offset " + last);
        }
    }

    private void readFinally(String message, Place place, String node, String line) {
        Map<Long, String> queue = finalReads.computeIfAbsent(new Lane(node, place.queue), lane -> new HashMap<>());
        if (queue.put(place.offset, message) != null || place.offset != 0 && !queue.containsKey(place.offset - 1)) {
            violate(Rule.NO_GAPS, line);
        }
    }

    private void checkFinalReads(String node) {
        placeOf.forEach((message, place) -> {
            if (!message.equals(finalReads.getOrDefault(new Lane(node, place.queue), Map.of()).get(place.offset))) {
                violate(acknowledged.contains(message) ? Rule.NOTHING_LOST : Rule.NOTHING_VANISHES,
                    node + " lacks " + message + " at " + place);
            }
        });
    }

    private void checkSubstance() {
        requireAtLeast("acknowledgements", count(Event.ACK), count(Event.FAULT));
        requireAtLeast("reads during the faults", count(Event.READ), count(Event.ACK) / 2);
        requireAtLeast("changes of master", masterChanges, count(Event.FAULT) / FAULTS_FOR_EACH_MASTER_CHANGE);
    }

    private void requireAtLeast(String what, long found, long least) {
        if (found < Math.max(1, least)) {
            violate(Rule.NOT_VACUOUS, "only " + found + " " + what);
        }
    }

    private long count(Event event) {
        return counts.getOrDefault(event, 0L);
    }

    private void violate(Rule rule, String example) {
        violations.computeIfAbsent(rule, none -> new ArrayList<>()).add(example);
    }
}
