/** Is busy in two virtual threads: one below Virtual.stay, which never leaves its carrier, and one
 * below Virtual.resume, which has. It needs JDK 21. */
public class Virtual {
    static volatile long sink;

    static void spin() {
        while (true)
            sink++;
    }

    static void stay() {
        spin();
    }

    static void resume(int depth) {
        if (depth > 0)
            resume(depth - 1);
        Thread.yield();
        System.out.println("ready");
        spin();
    }

    public static void main(String[] arguments) throws Exception {
        java.lang.reflect.Method start = Thread.class.getMethod("startVirtualThread", Runnable.class);

        start.invoke(null, (Runnable) Virtual::stay);
        ((Thread) start.invoke(null, (Runnable) () -> resume(100))).join();
    }
}
