import java.nio.charset.StandardCharsets;
import java.util.function.LongUnaryOperator;

/** Prints "ready", and then for ever loads a class of a new name, runs it until it is compiled, and
 * drops it. It rests for two thirds of the time. */
public class ClassChurn extends ClassLoader {
    static volatile long sink;

    public static class Work00000000 implements LongUnaryOperator {
        static long mix(long value) {
            return (value * 31 + 7) % 1000003;
        }

        public long applyAsLong(long value) {
            for (int i = 0; i < 100; i++)
                value = mix(value + i);
            return value;
        }
    }

    LongUnaryOperator make(String template, int number) throws Exception {
        byte[] bytes = template.replace("Work00000000", String.format("Work%08d", number))
                .getBytes(StandardCharsets.ISO_8859_1);
        return (LongUnaryOperator) defineClass(null, bytes, 0, bytes.length)
                .getConstructor().newInstance();
    }

    public static void main(String[] words) throws Exception {
        String template = new String(
                ClassChurn.class.getResourceAsStream("ClassChurn$Work00000000.class").readAllBytes(),
                StandardCharsets.ISO_8859_1);
        System.out.println("ready");
        for (int number = 1;; number++) {
            LongUnaryOperator work = new ClassChurn().make(template, number);
            for (long end = System.nanoTime() + 10_000_000; System.nanoTime() < end;)
                sink = work.applyAsLong(sink);
            if (number % 100 == 0)
                System.gc();
            Thread.sleep(20);
        }
    }
}
