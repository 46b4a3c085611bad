import java.io.DataInputStream;
import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import java.nio.charset.StandardCharsets;

/** Is its own agent, and has ten classes of one shape, Part0 to Part9. At the input "y", each in turn
 * runs until it is compiled, and yields once. At "r", some are redefined, and their new methods take
 * the addresses of others' old ones. No class is unloaded. */
public class Redefining extends ClassLoader {
    static final int PARTS = 10;
    static Instrumentation instrumentation;
    public static boolean isLast;

    public static class PartX implements Runnable {
        public void run() {
            if (isLast)
                Thread.yield();
        }
    }

    public static void premain(String options, Instrumentation given) {
        instrumentation = given;
    }

    static void visit(Runnable part) {
        for (int left = 3000; left >= 0; left--) {
            isLast = left == 0;
            part.run();
        }
    }

    public static void main(String[] arguments) throws Exception {
        DataInputStream in = new DataInputStream(
                Redefining.class.getResourceAsStream("Redefining$PartX.class"));
        byte[] template = new byte[in.available()];
        Redefining loader = new Redefining();
        ClassDefinition[] definitions = new ClassDefinition[PARTS];
        Runnable[] parts = new Runnable[PARTS];
        java.util.Random random = new java.util.Random(1);

        in.readFully(template);
        for (int i = 0; i < PARTS; i++) {
            byte[] bytes = new String(template, StandardCharsets.ISO_8859_1)
                    .replace("PartX", "Part" + i).getBytes(StandardCharsets.ISO_8859_1);
            Class<?> part = loader.defineClass(null, bytes, 0, bytes.length);
            definitions[i] = new ClassDefinition(part, bytes);
            parts[i] = (Runnable) part.getConstructor().newInstance();
        }
        System.out.println("ready");
        for (int order; (order = System.in.read()) >= 0;) {
            for (int i = 0; i < PARTS; i++) {
                if (order == 'y') {
                    visit(parts[i]);
                } else if (order == 'r') {
                    instrumentation.redefineClasses(definitions[random.nextInt(PARTS)]);
                    System.gc();
                }
            }
        }
    }
}
