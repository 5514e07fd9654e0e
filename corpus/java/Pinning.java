// release 21
import java.util.concurrent.locks.ReentrantLock;

/**
 * Hangs of virtual threads: a deadlock through a join, and then two carriers that are both pinned
 * while 51 threads queue. The lock that they wait for is free, but the thread that is next in line
 * for it has no carrier. A class initializer pins its thread in every JDK. With an argument, there
 * is only a deadlock of a virtual thread and the initializer of a class that it needs.
 */
public class Pinning {
    static final ReentrantLock lock = new ReentrantLock();

    static class First {
        static {
            lock.lock();
        }
    }

    static class Second {
        static {
            lock.lock();
        }
    }

    static class Settings {
        static {
            Thread.ofVirtual().name("user").start(Pinning::useSettings);
            while (!lock.isLocked())
                Thread.onSpinWait();
            System.out.println("ready");
            lock.lock();
        }

        static void use() {}
    }

    static void useSettings() {
        lock.lock();
        Settings.use();
    }

    static Thread settle(String name, Runnable task) throws InterruptedException {
        Thread thread = Thread.ofVirtual().name(name).start(task);
        while (thread.getState() != Thread.State.WAITING)
            Thread.sleep(2);
        return thread;
    }

    public static void main(String[] arguments) throws Exception {
        System.setProperty("jdk.virtualThreadScheduler.parallelism", "2");
        if (arguments.length > 0)
            Settings.use();
        ReentrantLock family = new ReentrantLock();
        settle("parent", () -> {
            family.lock();
            try {
                Thread.ofVirtual().name("child").start(family::lock).join();
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
        });
        while (!family.hasQueuedThreads())
            Thread.sleep(2);

        lock.lock();
        settle("next-in-line", lock::lock);
        settle("pinned-1", First::new);
        settle("pinned-2", Second::new);
        lock.unlock();
        for (int i = 1; i <= 50; i++)
            Thread.ofVirtual().name("request-" + i).start(() -> {});
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
