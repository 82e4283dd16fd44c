package ringmq.cluster;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;

import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;
import ringmq.cluster.Checker.Rule;

/** Each test spoils a sound history in one way. */
final class CheckerTest {
    /** p-1 times out and is stored late, and p-3 is never stored. */
    private static final String SOUND = """
        MASTER a
        SEND p-0 0
        ACK p-0 0 0
        READ p-0 0 0 a
        FAULT KILL_MASTER
        SEND p-1 0
        UNSURE p-1 timeout
        MASTER b
        SEND p-2 0
        ACK p-2 0 1
        READ p-1 0 2 b
        SEND p-3 0
        UNSURE p-3 timeout
        SEND q-0 1
        ACK q-0 1 0
        FINAL p-0 0 0 a
        FINAL p-2 0 1 a
        FINAL p-1 0 2 a
        FINAL q-0 1 0 a
        FINAL p-0 0 0 b
        FINAL p-2 0 1 b
        FINAL p-1 0 2 b
        FINAL q-0 1 0 b
        """;

    @Test
    void unsureSendsMayBeLateOrMissing() {
        assertBreaks(SOUND);
    }

    @Test
    void anAcknowledgedMessageIsMissingFromOneNode() {
        assertBreaks(without("FINAL q-0 1 0 b"), Rule.NOTHING_LOST);
    }

    @Test
    void aNodeGivesNoFinalRead() {
        assertBreaks(without("FINAL .* a"), Rule.NOTHING_LOST, Rule.NOTHING_VANISHES);
    }

    @Test
    void aMessageThatWasReadIsTakenBack() {
        assertBreaks(without("FINAL p-1 .*"), Rule.NOTHING_VANISHES);
    }

    @Test
    void aReaderSeesATailThatIsThenOverwritten() {
        assertBreaks(SOUND + "READ p-3 0 2 a", Rule.ONE_MESSAGE_AN_OFFSET, Rule.NOTHING_VANISHES);
    }

    @Test
    void twoMastersAcknowledgeOneOffset() {
        assertBreaks(SOUND + "SEND r-0 1\nACK r-0 1 0", Rule.ONE_MESSAGE_AN_OFFSET, Rule.NOTHING_LOST);
    }

    @Test
    void aMessageIsNotAtItsAcknowledgedOffset() {
        assertBreaks(SOUND.replace("ACK q-0 1 0", "ACK q-0 1 1"), Rule.ONE_OFFSET_A_MESSAGE, Rule.NOTHING_LOST);
    }

    @Test
    void aMessageIsStoredTwice() {
        assertBreaks(SOUND + "FINAL p-0 0 3 a\nFINAL p-0 0 3 b", Rule.ONE_OFFSET_A_MESSAGE);
    }

    @Test
    void acknowledgedMessagesAreOutOfOrder() {
        assertBreaks(SOUND.replace("UNSURE p-1 timeout", "ACK p-1 0 2"), Rule.IN_ORDER);
    }

    @Test
    void aMessageWasNeverSentOrSentToAnotherQueue() {
        assertBreaks(without("SEND p-1 0"), Rule.NOTHING_INVENTED);
        assertBreaks(SOUND.replace("SEND p-1 0", "SEND p-1 1"), Rule.NOTHING_INVENTED);
    }

    @Test
    void aFinalReadSkipsOrRepeatsAnOffset() {
        assertBreaks(SOUND.replace("p-1 0 2", "p-1 0 3"), Rule.NO_GAPS);
        assertBreaks(SOUND + "FINAL q-0 1 0 b", Rule.NO_GAPS);
    }

    @Test
    void tooLittleHappened() {
        assertBreaks(without("ACK .*"), Rule.NOT_VACUOUS);
        assertBreaks(without("READ .*"), Rule.NOT_VACUOUS);
        assertBreaks(SOUND.replace("MASTER b", "MASTER a"), Rule.NOT_VACUOUS);
    }

    @Test
    void aChangedBodyIsNotTheMessage() {
        byte[] body = Bodies.of("p-7");
        assertEquals("p-7", Bodies.messageIn(body));
        body[body.length - 2] ^= 1;
        assertNotEquals("p-7", Bodies.messageIn(body));
    }

    private static String without(String linePattern) {
        return SOUND.replaceAll("(?m)^" + linePattern + "\n", "");
    }

    private static void assertBreaks(String history, Rule... rules) {
        Checker checker = new Checker(List.of("a", "b"), history.lines().map(line -> "time " + line));
        assertEquals(Set.of(rules), checker.violations().keySet(), checker.summary());
    }
}
