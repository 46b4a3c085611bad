/** Does what programs/deep.py does when it is gated, below the methods of a generated Levels.java.
 * Usage: Deep SECONDS */
public class Deep {
    static double busy(double seconds) {
        long start = System.nanoTime(), last = start, stalled = 0;
        while (last - start < seconds * 1e9) {
            long now = System.nanoTime();
            if (now - last > 5000)
                stalled += now - last;
            last = now;
        }
        return (double) stalled / (last - start);
    }

    public static void main(String[] words) throws Exception {
        var input = new java.io.BufferedReader(new java.io.InputStreamReader(System.in));
        for (int call = 0; call < 100000; call++) // So that the levels are compiled.
            Levels.level1(1e-6);
        System.out.println("ready");
        input.readLine();
        System.out.println("stalled " + Levels.level1(Double.parseDouble(words[0])));
        input.readLine();
    }
}
