import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/**
 * Threads that fight over locks of every kind and can never deadlock, because they take them in one
 * order. Where the JDK has virtual threads, some of the fighters are virtual.
 */
public class Contending {
    private static final int FIGHTERS = 8;

    private static final Object first = new Object();
    private static final ReentrantLock second = new ReentrantLock();
    private static final ReentrantReadWriteLock third = new ReentrantReadWriteLock();
    private static final Thread[] fighters = new Thread[FIGHTERS];
    /** Often replaced, so that it is often taken before it has a monitor. */
    private static volatile Object last = new Object();

    static boolean maybe() {
        return ThreadLocalRandom.current().nextBoolean();
    }

    static void takeLast() {
        synchronized (last) {
            if (maybe())
                last = new Object();
            LockSupport.unpark(fighters[ThreadLocalRandom.current().nextInt(FIGHTERS)]);
            Thread.yield();
        }
    }

    static void takeLocks() {
        boolean both = maybe();
        if (both)
            second.lock();
        Lock lock = maybe() ? third.readLock() : third.writeLock();
        lock.lock();
        takeLast();
        lock.unlock();
        if (both)
            second.unlock();
    }

    static void takeFirst() throws InterruptedException {
        synchronized (first) {
            first.notify();
            if (maybe())
                first.wait(1);
            takeLocks();
        }
    }

    static void fight() {
        try {
            while (true) {
                takeFirst();
                takeLocks();
                takeLast();
            }
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    static Thread startFighter(boolean virtual) throws ReflectiveOperationException {
        Runnable body = Contending::fight;
        try {
            if (virtual)
                return (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class)
                        .invoke(null, body);
        } catch (NoSuchMethodException e) {
            // This JDK has none.
        }
        Thread thread = new Thread(body);
        thread.start();
        return thread;
    }

    public static void main(String[] arguments) throws ReflectiveOperationException {
        System.setProperty("jdk.virtualThreadScheduler.parallelism", "" + FIGHTERS);
        for (int i = 0; i < FIGHTERS; i++)
            fighters[i] = startFighter(i % 3 == 0);
        System.out.println("ready");
    }
}
