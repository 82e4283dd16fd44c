package ringmq;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.nio.file.Path;
import java.util.List;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.junit.jupiter.api.Test;
import ringmq.harness.Codes;

/** Guards the matrix: a run that fell back to another client or encoding would prove nothing. */
class ClientSetupTest {
    @Test
    void theClientIsTheVersionAskedFor() {
        String jar = DefaultMQProducer.class.getProtectionDomain().getCodeSource().getLocation().getPath();

        assertEquals("rocketmq-client-" + System.getProperty("client.version") + ".jar",
            Path.of(jar).getFileName().toString());
    }

    @Test
    void headersUseTheEncodingAskedFor() {
        int encodingByte = RemotingCommand.createRequestCommand(Codes.HEART_BEAT, null).encode().get(Integer.BYTES);

        assertEquals(System.getProperty("encoding.name"), List.of("json", "binary").get(encodingByte));
    }
}
