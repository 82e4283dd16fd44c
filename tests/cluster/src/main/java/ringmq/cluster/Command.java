package ringmq.cluster;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;

/** The outcome of another program, run to its end. */
record Command(int status, String output) {
    static Command attempt(Object... words) {
        List<String> line = new ArrayList<>(List.of("timeout", "--signal=KILL", Time.PATIENCE.toSeconds() + "s"));
        for (Object word : words) {
            line.add(word.toString());
        }
        try {
            Process process = new ProcessBuilder(line).redirectErrorStream(true).start();
            String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
            return new Command(process.onExit().join().exitValue(), output.strip());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    static void run(Object... words) {
        Command command = attempt(words);
        if (command.status != 0) {
            throw new IllegalStateException(List.of(words) + " failed: " + command.output);
        }
    }
}
