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
        RemotingCommand request = RemotingCommand.createRequestCommand(code, null);
        fields.forEach((name, value) -> request.addExtField(name, value.toString()));
        request.setBody(body.getBytes(UTF_8));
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
