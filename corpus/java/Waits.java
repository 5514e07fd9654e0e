import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.StampedLock;

/**
 * Waits that are easy to describe wrongly. Usage: Waits LIBRARY SCENE..., with the library built
 * from waits_jni.c.
 *
 * <pre>
 *   places      one waiter for a monitor in rare(), and twenty in common()
 *   free        waiters for a monitor and a lock that nobody holds (up to JDK 17)
 *   ownerless   a Semaphore, a future, a StampedLock and a Condition
 *   pool        an idle worker
 *   subclass    a deadlock of the initializers of a class and its subclass
 *   interface   the same, of an interface and a class that implements it
 *   loading     threads that keep loading a library, and so queue for a lock of libc
 *   callback    a thread that sleeps under such a lock, and one that wants it
 *   attached    a native thread that ends without detaching
 *   exit        an exit handler that joins a thread which needs the JVM
 * </pre>
 */
public class Waits {
    static native void leaveAttached();

    static native void joinAtExit();

    static native void reloadForever();

    static native void listModules();

    interface Step {
        void run() throws Exception;
    }

    static Thread start(String name, Step step) {
        Thread thread = new Thread(() -> {
            try {
                step.run();
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        }, name);
        thread.start();
        return thread;
    }

    static void until(Callable<Boolean> condition) throws Exception {
        do
            Thread.sleep(5);
        while (!condition.call());
    }

    static Thread settle(Thread.State state, String name, Step step) throws Exception {
        Thread thread = start(name, step);
        until(() -> thread.getState() == state);
        return thread;
    }

    static void rest() throws InterruptedException {
        Thread.sleep(Long.MAX_VALUE);
    }

    static synchronized void hold() throws InterruptedException {
        rest();
    }

    static synchronized void rare() {}

    static synchronized void common() {}

    static void places() throws Exception {
        settle(Thread.State.TIMED_WAITING, "holder", Waits::hold);
        settle(Thread.State.BLOCKED, "cron", Waits::rare);
        for (int i = 1; i <= 20; i++)
            settle(Thread.State.BLOCKED, "request-" + i, Waits::common);
    }

    /** A suspended thread cannot take the lock that it is woken for. */
    @SuppressWarnings({"deprecation", "removal"})
    static void free() throws Exception {
        ReentrantLock lock = new ReentrantLock();
        lock.lock();
        settle(Thread.State.WAITING, "late-1", lock::lock).suspend();
        settle(Thread.State.WAITING, "late-2", lock::lock);
        lock.unlock();
        StringBuffer monitor = new StringBuffer();
        synchronized (monitor) {
            settle(Thread.State.BLOCKED, "late-3", monitor::length).suspend();
        }
    }

    static void ownerless() throws Exception {
        settle(Thread.State.WAITING, "acquirer", new Semaphore(0)::acquire);
        settle(Thread.State.WAITING, "getter", new CompletableFuture<Object>()::get);
        StampedLock stamped = new StampedLock();
        stamped.readLock();
        settle(Thread.State.WAITING, "stamper", stamped::writeLock);
        ReentrantLock lock = new ReentrantLock();
        settle(Thread.State.WAITING, "awaiter", () -> {
            lock.lock();
            lock.newCondition().await();
        });
    }

    static final CountDownLatch initializing = new CountDownLatch(1);

    /** Gives the other thread the time to claim its class, and to wait for this one. */
    static Object afterRival(String name, Step rival, Callable<Object> next) {
        try {
            Thread thread = start(name, rival);
            until(() -> thread.getStackTrace().length > 2);
            Thread.sleep(300);
            initializing.countDown();
            return next.call();
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
    }

    static Object newCircle() {
        return new Circle();
    }

    static Object newEuro() {
        return new Euro();
    }

    static class Shape {
        static final Object UNIT = afterRival("circle", Waits::newCircle, Waits::newCircle);
    }

    static class Circle extends Shape {}

    interface Money {
        Object ZERO = afterRival("euro", Waits::newEuro, Waits::newEuro);

        default void spend() {}
    }

    static class Euro implements Money {}

    static void stage(String scene) throws Exception {
        switch (scene) {
        case "places":
            places();
            break;
        case "free":
            free();
            break;
        case "ownerless":
            ownerless();
            break;
        case "pool":
            Executors.newFixedThreadPool(1).submit(() -> {}).get();
            break;
        case "subclass":
            start("shape", () -> Shape.UNIT.hashCode());
            initializing.await();
            break;
        case "interface":
            start("money", () -> Money.ZERO.hashCode());
            initializing.await();
            break;
        case "loading":
            for (int i = 1; i <= 3; i++)
                start("loader-" + i, Waits::reloadForever);
            break;
        case "callback":
            for (int i = 1; i <= 2; i++)
                start("lister-" + i, Waits::listModules);
            break;
        case "attached":
            leaveAttached();
            break;
        case "exit":
            joinAtExit();
            System.out.println("ready");
            System.exit(0);
            break;
        default:
            throw new IllegalArgumentException(scene);
        }
    }

    public static void main(String[] arguments) throws Exception {
        System.load(arguments[0]);
        for (int i = 1; i < arguments.length; i++)
            stage(arguments[i]);
        System.out.println("ready");
    }
}
