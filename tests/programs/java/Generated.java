import java.lang.reflect.Proxy;
import java.util.concurrent.Executor;
import java.util.concurrent.locks.LockSupport;

/** Parks below a lambda, a proxy and a reflective call, whose classes the JVM generates and numbers.
 * With an argument it has others generated first, and so other numbers. */
public class Generated {
    public static void park(Boolean isLast) {
        if (isLast)
            System.out.println("ready");
        while (isLast)
            LockSupport.park();
    }

    static <T> T proxy(Class<T> type, Runnable action) {
        return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] { type },
                                                (self, method, arguments) -> {
            action.run();
            return null;
        }));
    }

    static void reflect(String name, boolean isLast) {
        try {
            java.lang.reflect.Method method = Generated.class.getMethod(name, Boolean.class);
            for (int i = 0; i < 300; i++)
                method.invoke(null, isLast && i == 299);
        } catch (ReflectiveOperationException error) {
            throw new IllegalStateException(error);
        }
    }

    public static void other(Boolean isLast) {}

    public static void main(String[] arguments) {
        if (arguments.length > 0)
            proxy(Executor.class, () -> reflect("other", false)).execute(null);
        proxy(Runnable.class, () -> reflect("park", true)).run();
    }
}
