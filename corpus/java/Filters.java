// release 21
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/**
 * Virtual threads that are parked below a warm chain of filters. The compiler inlines the methods
 * of a filter, so a few bytes of stack stand for many frames. Usage: Filters THREADS FILTERS
 */
public class Filters {
    private static volatile Runnable handler = () -> {};

    static void dispatch(int left) {
        if (left > 0)
            authenticate(left);
        else
            handler.run();
    }

    static void authenticate(int left) { authorize(left); }
    static void authorize(int left) { limit(left); }
    static void limit(int left) { trace(left); }
    static void trace(int left) { decode(left); }
    static void decode(int left) { validate(left); }
    static void validate(int left) { route(left); }
    static void route(int left) { dispatch(left - 1); }

    private static volatile CountDownLatch parked;

    static void handle() {
        if (parked == null)
            return;
        parked.countDown();
        while (true)
            LockSupport.park();
    }

    public static void main(String[] arguments) throws InterruptedException {
        int threads = Integer.parseInt(arguments[0]), filters = Integer.parseInt(arguments[1]);
        handler = Filters::handle;
        for (int i = 0; i < 50_000; i++)
            dispatch(filters);
        parked = new CountDownLatch(threads);
        for (int i = 0; i < threads; i++)
            Thread.startVirtualThread(() -> dispatch(filters));
        parked.await();
        System.gc();
        System.out.println("ready");
        Thread.sleep(Integer.MAX_VALUE);
    }
}
