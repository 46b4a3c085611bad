/** Is busy in step1 > step2 > ... > step5, in frames of several sizes. Between the calls, other
 * calls leave their return addresses behind. Prints "ready" once the code has been compiled. */
public class Chain {
    static volatile long sink;

    static long step5(int count) {
        long sum = 0;
        for (int i = 0; i < count; i++)
            sum = (sum * 31 + i) % 1000003;
        return sum;
    }

    static long step4(int count) {
        long before = System.nanoTime();
        return step5(count) + System.nanoTime() - before;
    }

    static long step3(int count) {
        long a = sink, b = sink, c = sink, d = sink, e = sink, f = sink;
        return Long.toString(a).length() + step4(count) + a * b + c * d + e * f;
    }

    static long step2(int count) {
        return new int[count % 64].length + step3(count);
    }

    static long step1(int count) {
        return System.currentTimeMillis() + step2(count);
    }

    public static void main(String[] arguments) {
        for (long round = 0; ; round++) {
            sink += step1((int) (round % 500));
            if (round == 100000)
                System.out.println("ready");
        }
    }
}
