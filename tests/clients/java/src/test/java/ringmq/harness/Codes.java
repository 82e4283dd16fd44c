package ringmq.harness;

import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.fail;

import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.exception.MQClientException;
import org.junit.jupiter.api.function.Executable;

/** Remoting's request and response codes. The client's own constants move between versions. */
public final class Codes {
    public static final int SEND_MESSAGE = 10;
    public static final int PULL_MESSAGE = 11;
    public static final int QUERY_CONSUMER_OFFSET = 14;
    public static final int UPDATE_CONSUMER_OFFSET = 15;
    public static final int GET_MAX_OFFSET = 30;
    public static final int VIEW_MESSAGE = 33;
    public static final int HEART_BEAT = 34;
    public static final int UNREGISTER_CLIENT = 35;
    public static final int SEND_BACK = 36;
    public static final int END_TRANSACTION = 37;
    public static final int NOTIFY_CONSUMER_IDS_CHANGED = 40;
    public static final int LOCK_QUEUES = 41;
    public static final int UNLOCK_QUEUES = 42;
    public static final int SET_GROUP = 200;
    public static final int RESUME_HALF = 323;
    public static final int PUSH_REPLY = 326;
    public static final int RECALL_MESSAGE = 370;

    public static final int SUCCESS = 0;
    public static final int SYSTEM_ERROR = 1;
    public static final int NOT_SUPPORTED = 3;
    public static final int MESSAGE_ILLEGAL = 13;
    public static final int NO_PERMISSION = 16;
    public static final int NO_TOPIC = 17;
    public static final int NOT_FOUND = 22;
    public static final int BAD_FILTER = 23;
    public static final int NO_GROUP = 26;
    public static final int BAD_PARAMETER = 29;
    public static final int CONSUMER_OFFLINE = 206;
    public static final int NO_MESSAGE = 208;
    public static final int ILLEGAL_OPERATION = 604;

    private Codes() {
    }

    /** Asserts that the call fails with this response code, however the client wraps it. */
    public static void assertRefused(int expected, Executable call) {
        Throwable thrown = assertThrows(Exception.class, call);
        int code = -1;
        for (Throwable cause = thrown; cause != null; cause = cause.getCause()) {
            if (cause instanceof MQBrokerException refusal) {
                code = refusal.getResponseCode();
            } else if (cause instanceof MQClientException refusal) {
                code = refusal.getResponseCode();
            }
        }
        if (code != expected) {
            fail("expected response code " + expected + " but got " + code, thrown);
        }
    }
}
