// release 21
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;

/**
 * Virtual threads at rest: unmounted, pinned to a carrier, holding locks and waiting for them.
 *
 * <p>Usage: Virtuals [N], where N more are parked.
 */
public class Virtuals {
    private static final int HOT_ROUNDS = 20_000;

    private static final List<BooleanSupplier> unsettled = new ArrayList<>();
    private static final Ledger ledger = new Ledger();
    private static final ReentrantLock lock = new ReentrantLock();
    private static final ExecutorService executor = Executors.newThreadPerTaskExecutor(
            task -> expect(Thread.State.WAITING, Thread.ofVirtual().name("task").unstarted(task)));
    private static volatile boolean pinned;
    private static volatile Thread forked;
    private static volatile int roundsLeft = HOT_ROUNDS;

    interface Body {
        void run() throws InterruptedException;
    }

    static final class Ledger {}

    /** A class initializer keeps its virtual thread on the carrier. */
    static final class Pin {
        static {
            pinned = true;
            parkForever();
        }
    }

    static void parkForever() {
        while (true)
            LockSupport.park();
    }

    static Thread expect(Thread.State state, Thread thread) {
        unsettled.add(() -> thread.getState() == state);
        return thread;
    }

    static void rest(Thread.Builder builder, String name, Thread.State state, Body body) {
        expect(state, builder.name(name).start(() -> {
            try {
                body.run();
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
        }));
    }

    static void rest(String name, Thread.State state, Body body) {
        rest(Thread.ofVirtual(), name, state, body);
    }

    static void settle() {
        for (BooleanSupplier settled : unsettled)
            while (!settled.getAsBoolean())
                LockSupport.parkNanos(2_000_000);
        unsettled.clear();
    }

    static void descend(int depth, Runnable bottom) {
        if (depth == 0)
            bottom.run();
        else
            descend(depth - 1, bottom);
    }

    /** After the yield, only the innermost frames return to the carrier's stack. */
    static void yieldThenPin() {
        Thread.yield();
        new Pin();
    }

    /** A chunk that has been collected takes no more frames, so the stack spans two. */
    static void growAcrossCollection() {
        Thread.yield();
        Thread.startVirtualThread(System::gc);
        LockSupport.parkNanos(100_000_000);
        descend(300, Virtuals::parkForever);
    }

    static void holdLocks() {
        synchronized (ledger) {
            lock.lock();
            parkForever();
        }
    }

    static void enterLedger() {
        synchronized (ledger) {
            parkForever();
        }
    }

    static void waitOnOwn() throws InterruptedException {
        Ledger own = new Ledger();
        synchronized (own) {
            while (true)
                own.wait();
        }
    }

    /** By reflection, since structured concurrency is a preview whose factory has changed. */
    static void forkSubtask() {
        Callable<Object> subtask = () -> {
            Thread.currentThread().setName("subtask");
            forked = Thread.currentThread();
            parkForever();
            return null;
        };
        try {
            Class<?> type = Class.forName("java.util.concurrent.StructuredTaskScope");
            Object scope = type.isInterface() ? type.getMethod("open").invoke(null)
                                              : type.getConstructor().newInstance();
            type.getMethod("fork", Callable.class).invoke(scope, subtask);
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
        parkForever();
    }

    /** Wakes itself in every round but the last, with no branch that would deoptimize. */
    static void hot(Object held, Thread[] toWake) {
        synchronized (held) {
            LockSupport.unpark(toWake[(--roundsLeft - 1) >>> 31]);
            LockSupport.park();
        }
    }

    static void becomeHot() {
        Thread[] toWake = {Thread.currentThread(), Thread.ofVirtual().unstarted(() -> {})};
        Ledger held = new Ledger();
        while (true)
            hot(held, toWake);
    }

    public static void main(String[] arguments) throws InterruptedException {
        System.setProperty("jdk.virtualThreadScheduler.parallelism", "8");
        rest("owner", Thread.State.WAITING, Virtuals::holdLocks);
        rest("two-chunks", Thread.State.WAITING, () -> descend(30, Virtuals::growAcrossCollection));
        settle();

        rest("parked-\u00fc\u7dda", Thread.State.WAITING, Virtuals::parkForever);
        rest("", Thread.State.WAITING, Virtuals::parkForever);
        rest("sleeping", Thread.State.TIMED_WAITING, () -> Thread.sleep(Integer.MAX_VALUE));
        rest("pinned", Thread.State.WAITING, () -> descend(200, Virtuals::yieldThenPin));
        rest("compiled", Thread.State.WAITING, Virtuals::becomeHot);
        rest("blocked", Thread.State.BLOCKED, Virtuals::enterLedger);
        rest("locking", Thread.State.WAITING, lock::lock);
        rest("waiting", Thread.State.WAITING, Virtuals::waitOnOwn);
        rest(Thread.ofPlatform(), "platform-blocked", Thread.State.BLOCKED, Virtuals::enterLedger);
        rest("scope", Thread.State.WAITING, Virtuals::forkSubtask);
        unsettled.add(() -> forked != null && forked.getState() == Thread.State.WAITING);
        executor.execute(Virtuals::parkForever);
        unsettled.add(0, () -> pinned && roundsLeft <= 0);
        for (int i = arguments.length > 0 ? Integer.parseInt(arguments[0]) : 0; i > 0; i--)
            rest("extra-" + i, Thread.State.WAITING, Virtuals::parkForever);
        settle();

        // Compresses or colours the references in frozen frames.
        System.gc();
        expect(Thread.State.TIMED_WAITING, Thread.currentThread());
        Thread.ofPlatform().start(() -> {
            settle();
            System.out.println("ready");
        });
        Thread.sleep(Integer.MAX_VALUE);
    }
}
