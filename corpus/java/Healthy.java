import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/**
 * A busy program with nothing wrong. It allocates, locks, and starts and joins threads, with
 * virtual threads where the JDK has them. Each kind of lock is used in one method only, so that a
 * report's owners and waiters can be checked against their stacks. With an argument it also uses
 * futures and queues.
 */
public class Healthy {
    static class Ledger {}

    static final Ledger ledger = new Ledger();
    static final Lock left = new ReentrantLock(true), right = new ReentrantLock(true);
    static final ReentrantReadWriteLock table = new ReentrantReadWriteLock();
    static volatile long sink;

    interface Step {
        void run() throws Exception;
    }

    static void work() {
        for (int i = ThreadLocalRandom.current().nextInt(20000); i > 0; i--)
            sink += i;
    }

    static void allocate() {
        Object[] kept = new Object[50000];
        for (int i = 0; i < 10 * kept.length; i++)
            kept[i % kept.length] = new byte[200];
    }

    static void useMonitor() {
        synchronized (ledger) {
            work();
        }
    }

    /** Two threads take the locks in opposite orders, and back off. */
    static void useLocks(Lock first, Lock second) throws InterruptedException {
        first.lock();
        Thread.sleep(1);
        if (second.tryLock(5 + ThreadLocalRandom.current().nextInt(20), TimeUnit.MILLISECONDS))
            second.unlock();
        first.unlock();
    }

    static void useTable() {
        Lock lock = ThreadLocalRandom.current().nextBoolean() ? table.readLock() : table.writeLock();
        lock.lock();
        work();
        lock.unlock();
    }

    static Thread start(String name, boolean virtual, Step step) throws Exception {
        Runnable body = () -> {
            try {
                step.run();
            } catch (Exception e) {
                e.printStackTrace();
                System.exit(1);
            }
        };
        Thread thread;
        if (virtual) {
            thread = (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class)
                    .invoke(null, body);
            thread.setName(name);
        } else {
            thread = new Thread(body, name);
            thread.start();
        }
        return thread;
    }

    static void repeat(String name, boolean virtual, Step step) throws Exception {
        start(name, virtual, () -> {
            while (true) {
                step.run();
                if (virtual)
                    Thread.yield();
            }
        });
    }

    /** Tasks wait for others of their own pool, which always has a worker left or starts one. */
    static void handOver(boolean virtual) throws Exception {
        ExecutorService fixed = Executors.newFixedThreadPool(2), stealing = new ForkJoinPool(1);
        repeat("nester", virtual, () -> {
            fixed.submit(() -> fixed.submit(Healthy::work).get()).get();
            CompletableFuture.runAsync(
                    () -> CompletableFuture.runAsync(Healthy::work, stealing).join(), stealing).get();
        });
        BlockingQueue<Object> slot = new ArrayBlockingQueue<>(1);
        repeat("producer", virtual, () -> slot.put(slot));
        repeat("consumer", false, slot::take);
    }

    public static void main(String[] arguments) throws Exception {
        boolean hasVirtual = Double.parseDouble(System.getProperty("java.class.version")) >= 65;
        for (int i = 0; i < 3; i++) {
            boolean virtual = hasVirtual && i > 0;
            repeat("monitor-" + i, virtual, Healthy::useMonitor);
            repeat("table-" + i, virtual, Healthy::useTable);
        }
        for (int i = 0; i < 2; i++) {
            boolean virtual = hasVirtual && i > 0;
            repeat("allocator-" + i, false, Healthy::allocate);
            repeat("joiner-" + i, virtual, () -> start("child", virtual, Healthy::useMonitor).join());
        }
        if (arguments.length > 0)
            handOver(hasVirtual);
        repeat("forwards", hasVirtual, () -> useLocks(left, right));
        repeat("backwards", hasVirtual, () -> useLocks(right, left));
        Thread.sleep(300);
        System.out.println("ready");
    }
}
