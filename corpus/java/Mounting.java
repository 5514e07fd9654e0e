// release 21
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** Virtual threads that mount and unmount without rest, always somewhere below churn(). */
public class Mounting {
    private static final int THREADS = 32, DEPTH = 6;
    private static final CountDownLatch started = new CountDownLatch(THREADS);

    static void churn(boolean sleeps) {
        started.countDown();
        while (true)
            step(sleeps, DEPTH);
    }

    static void step(boolean sleeps, int depth) {
        if (depth > 0)
            step(sleeps, depth - 1);
        if (sleeps)
            LockSupport.parkNanos(1000);
        else
            Thread.yield();
    }

    public static void main(String[] arguments) throws InterruptedException {
        for (int i = 0; i < THREADS; i++) {
            boolean sleeps = i % 2 == 0;
            Thread.ofVirtual().name("mounting-" + i).start(() -> churn(sleeps));
        }
        started.await();
        System.out.println("ready");
        Thread.sleep(Integer.MAX_VALUE);
    }
}
