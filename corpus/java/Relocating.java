// release 21
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;

/**
 * Threads that hold many locks. The early ones rest while a collection moves their locks, and the
 * late ones then make theirs where those were. A thread's name is the class of all of its locks.
 */
public class Relocating {
    private static final int HOLDERS = 8;
    private static final int LOCKS = 400;
    private static final int SPACING = 13;

    static class Early {}

    static class Late {}

    private static final Semaphore resting = new Semaphore(0);
    private static final List<Object> neighbours = new ArrayList<>();

    static void rest() {
        resting.release();
        while (true)
            LockSupport.park();
    }

    static void hold(Object[] locks, int next) {
        if (next == locks.length)
            rest();
        synchronized (locks[next]) {
            hold(locks, next + 1);
        }
    }

    static List<Thread> startHolders(boolean early) {
        List<Thread> holders = new ArrayList<>();
        for (int holder = 0; holder < HOLDERS; holder++) {
            Object[] locks = new Object[LOCKS];
            for (int i = 0; i < LOCKS * SPACING; i++)
                neighbours.add(locks[i / SPACING] = early ? new Early() : new Late());
            Thread.Builder builder = holder % 2 == 0 ? Thread.ofPlatform() : Thread.ofVirtual();
            holders.add(builder.name(early ? "Early" : "Late").start(() -> hold(locks, 0)));
            resting.acquireUninterruptibly();
        }
        return holders;
    }

    public static void main(String[] arguments) {
        System.setProperty("jdk.virtualThreadScheduler.parallelism", "" + HOLDERS);
        List<Thread> early = startHolders(true);
        System.gc();
        // The locks are old now, and the next collection finds their pages nearly empty.
        neighbours.clear();
        System.gc();
        // A thread that wakes mends only the top of its stack.
        early.subList(0, HOLDERS / 2).forEach(LockSupport::unpark);
        startHolders(false);
        System.out.println("ready");
    }
}
