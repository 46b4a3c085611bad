import java.util.concurrent.Phaser;

/** Two threads that want each other's monitor. */
public class Crossed {
    static final Phaser taken = new Phaser(2);

    static void cross(Object first, Object second) {
        synchronized (first) {
            taken.arriveAndAwaitAdvance();
            synchronized (second) {
                System.exit(1);
            }
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        Object one = new Object(), other = new Object();
        Thread[] threads = {new Thread(() -> cross(one, other)), new Thread(() -> cross(other, one))};

        for (Thread thread : threads) {
            thread.start();
        }
        for (Thread thread : threads) {
            while (thread.getState() != Thread.State.BLOCKED) {
                Thread.sleep(1);
            }
        }
        System.out.println("ready");
        threads[0].join();
    }
}
