import java.io.DataInputStream;
import java.nio.charset.StandardCharsets;
import java.util.function.LongUnaryOperator;

/** Loads one class after another, runs it until it is compiled, and has it unloaded. All have one
 * shape, so each takes the addresses of an earlier one. GuestNNNNN calls Churn.digitD, where D is its
 * last digit; a stack in which the two disagree is wrong. The argument is the number of classes
 * between two collections, and the property "names" that of their names. The property "rest" is a
 * pause in milliseconds after each collection. */
public class Churn {
    static volatile long sink;

    static long spin(long value) {
        for (int i = 0; i < 300; i++)
            value = (value * 31 + i) % 1000003;
        return value;
    }

    public static long digit0(long value) { return spin(value) + 1; }
    public static long digit1(long value) { return spin(value) + 1; }
    public static long digit2(long value) { return spin(value) + 1; }
    public static long digit3(long value) { return spin(value) + 1; }
    public static long digit4(long value) { return spin(value) + 1; }
    public static long digit5(long value) { return spin(value) + 1; }
    public static long digit6(long value) { return spin(value) + 1; }
    public static long digit7(long value) { return spin(value) + 1; }
    public static long digit8(long value) { return spin(value) + 1; }
    public static long digit9(long value) { return spin(value) + 1; }

    static class Loader extends ClassLoader {
        LongUnaryOperator make(String template, int number) throws Exception {
            byte[] bytes = template.replace("Guest00000", String.format("Guest%05d", number))
                    .replace("digit0", "digit" + number % 10).getBytes(StandardCharsets.ISO_8859_1);
            return (LongUnaryOperator) defineClass(null, bytes, 0, bytes.length)
                    .getConstructor().newInstance();
        }
    }

    static void visit(LongUnaryOperator guest) {
        for (int i = 0; i < 3000; i++)
            sink += guest.applyAsLong(i);
    }

    public static void main(String[] arguments) throws Exception {
        DataInputStream in = new DataInputStream(Churn.class.getResourceAsStream("Guest00000.class"));
        byte[] bytes = new byte[in.available()];
        in.readFully(bytes);
        String template = new String(bytes, StandardCharsets.ISO_8859_1);
        java.util.Random random = new java.util.Random(1);
        int period = Integer.parseInt(arguments[0]);
        int names = Integer.getInteger("names", 100000);

        System.out.println("ready");
        for (int count = 1; ; count++) {
            visit(new Loader().make(template, random.nextInt(names)));
            if (count % period == 0) {
                System.gc();
                Thread.sleep(Integer.getInteger("rest", 0));
            }
        }
    }
}
