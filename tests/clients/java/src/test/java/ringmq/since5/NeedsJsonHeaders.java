package ringmq.since5;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.junit.jupiter.api.condition.DisabledIfSystemProperty;

/** Marks a test that sends POP's request codes, which do not fit a binary header. */
@DisabledIfSystemProperty(named = "encoding.name", matches = "binary")
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.TYPE, ElementType.METHOD})
@interface NeedsJsonHeaders {
}
