import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/** Parks a thread in each of several ways, in code that has run often. Then it prints "ready", and for
 * each thread a line with its name and the JVM's own account of its frames, innermost first. The
 * argument is the path of parked.c's library. */
public class Parked {
    static final int ROUNDS = Integer.getInteger("rounds", 20000);
    static final Object lock = new Object();
    static volatile long sink;

    static class Shape {
        int sides() { return 3; }
    }

    /** Loading it voids the code that took Shape for the only shape. */
    static class Square extends Shape {
        int sides() { return 4; }
    }

    static class Scene extends Thread {
        volatile boolean isLast;
        Shape shape = new Shape();

        Scene(String name) { super(name); }

        /** Every round waits a little, so that the compiler keeps the call. */
        void rest() {
            LockSupport.unpark(this);
            do
                LockSupport.park();
            while (isLast);
        }

        void größe() {
            sink++;
            rest();
        }

        void play() {
            größe();
        }

        public void run() {
            for (int round = 0; ; round++) {
                isLast = round == ROUNDS;
                play();
            }
        }
    }

    static native void throughC(Scene scene);

    static int recurse(Scene scene, int depth) {
        if (depth == 0)
            scene.rest();
        return depth == 0 ? 0 : recurse(scene, depth - 1) + 1;
    }

    public static void main(String[] arguments) throws Exception {
        List<Scene> scenes = new ArrayList<>();

        System.load(arguments[0]);
        scenes.add(new Scene("inlined"));
        scenes.add(new Scene("jni") {
            void play() { throughC(this); }
        });
        scenes.add(new Scene("recursive") {
            void play() { sink += recurse(this, 40); }
        });
        scenes.add(new Scene("deoptimized") {
            void play() {
                rest();
                sink += shape.sides();
            }
        });
        scenes.add(new Scene("blocked") {
            void play() {
                synchronized (isLast ? lock : this) {
                    sink++;
                }
            }
        });
        synchronized (lock) {
            for (Scene scene : scenes) {
                scene.start();
                for (int still = 0; still < 5; Thread.sleep(5))
                    still = scene.isLast && scene.getState() != Thread.State.RUNNABLE ? still + 1 : 0;
            }
            Class.forName("Parked$Square");
            System.out.println("ready");
            for (Scene scene : scenes) {
                StringBuilder line = new StringBuilder(scene.getName());
                for (StackTraceElement frame : scene.getStackTrace())
                    line.append(String.format(" %s.%s,%s,%d", frame.getClassName(), frame.getMethodName(),
                                              frame.getFileName(), Math.max(frame.getLineNumber(), 0)));
                System.out.write((line + "\n").getBytes("UTF-8"));
            }
            System.out.flush();
            System.in.read();
        }
    }
}
