import java.util.concurrent.Semaphore;

/**
 * A thread that rests in compiled code, with a lock on an object that is a constant there. The
 * collector then moves that object.
 */
public class Constants {
    static class Guard {}

    private static final Guard GUARD = new Guard();
    private static final Semaphore turns = new Semaphore(0);
    private static volatile Object sink;

    static void hold() {
        synchronized (GUARD) {
            turns.acquireUninterruptibly();
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        turns.release(50000);
        Thread holder = new Thread(() -> {
            while (true)
                hold();
        }, "holder");
        holder.start();
        while (!turns.hasQueuedThreads())
            Thread.sleep(5);
        for (int i = 0; i < 100000; i++)
            sink = new byte[100];
        System.gc();
        System.out.println("ready");
    }
}
