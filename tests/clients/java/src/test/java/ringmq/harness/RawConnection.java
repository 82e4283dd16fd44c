package ringmq.harness;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static ringmq.harness.Waits.PATIENCE;

import java.io.DataInputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketAddress;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Map;
import java.util.Queue;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageBatch;
import org.apache.rocketmq.common.message.MessageClientIDSetter;
import org.apache.rocketmq.common.message.MessageDecoder;
import org.apache.rocketmq.common.sysflag.MessageSysFlag;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;

/** One socket with the client's own codec, for what the client's API hides: codes, ports, notices. */
public final class RawConnection {
    private final Socket socket;
    private final DataInputStream input;
    private final Queue<RemotingCommand> notices = new ArrayDeque<>();

    RawConnection(InetSocketAddress address) throws IOException {
        socket = new Socket(address.getAddress(), address.getPort());
        socket.setSoTimeout((int) PATIENCE.toMillis());
        input = new DataInputStream(socket.getInputStream());
    }

    public SocketAddress localAddress() {
        return socket.getLocalSocketAddress();
    }

    public RemotingCommand call(int code, Map<String, ?> fields) throws Exception {
        return call(code, fields, "");
    }

    public RemotingCommand call(int code, Map<String, ?> fields, String body) throws Exception {
        return call(code, fields, body.getBytes(UTF_8));
    }

    /** Sends a message or a batch as it is, without the client's checks and without a heartbeat. */
    public RemotingCommand send(String producerGroup, int queueId, Message message) throws Exception {
        boolean isHalf = Boolean.parseBoolean(message.getProperty("TRAN_MSG"));
        MessageClientIDSetter.setUniqID(message);
        return call(Codes.SEND_MESSAGE, Map.of(
            "producerGroup", producerGroup, "topic", message.getTopic(), "queueId", queueId,
            "defaultTopic", "TBW102", "defaultTopicQueueNums", 4,
            "sysFlag", isHalf ? MessageSysFlag.TRANSACTION_PREPARED_TYPE : 0, "flag", message.getFlag(),
            "bornTimestamp", System.currentTimeMillis(), "batch", message instanceof MessageBatch,
            "properties", MessageDecoder.messageProperties2String(message.getProperties())), message.getBody());
    }

    /** Joins a clustering group as a push consumer of every tag. */
    public void join(String clientId, String group, String topic) throws Exception {
        RemotingCommand response = call(Codes.HEART_BEAT, Map.of(), """
            {"clientID": "%s", "producerDataSet": [], "consumerDataSet": [{
              "groupName": "%s", "consumeType": "CONSUME_PASSIVELY", "messageModel": "CLUSTERING",
              "consumeFromWhere": "CONSUME_FROM_LAST_OFFSET", "unitMode": false,
              "subscriptionDataSet": [{"topic": "%s", "subString": "*", "tagsSet": [], "codeSet": [],
                "subVersion": 1, "expressionType": "TAG", "classFilterMode": false}]}]}
            """.formatted(clientId, group, topic));
        assertEquals(Codes.SUCCESS, response.getCode(), response.getRemark());
    }

    private RemotingCommand call(int code, Map<String, ?> fields, byte[] body) throws Exception {
        RemotingCommand request = RemotingCommand.createRequestCommand(code, null);
        fields.forEach((name, value) -> request.addExtField(name, value.toString()));
        request.setBody(body);
        ByteBuffer frame = request.encode();
        socket.getOutputStream().write(frame.array(), 0, frame.limit());

        RemotingCommand next = read();
        while (!next.isResponseType()) {
            notices.add(next);
            next = read();
        }
        assertEquals(request.getOpaque(), next.getOpaque(), "the response's opaque");
        return next;
    }

    /** Waits for the next request that the broker makes of this client. */
    public RemotingCommand nextNotice() throws Exception {
        return notices.isEmpty() ? read() : notices.remove();
    }

    public void close() {
        try {
            socket.close();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private RemotingCommand read() throws Exception {
        byte[] frame = new byte[input.readInt()];
        input.readFully(frame);
        return RemotingCommand.decode(frame);
    }
}
