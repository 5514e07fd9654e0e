import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;

/**
 * Faults with locks. Usage: Locks LIBRARY SCENE..., with the library built from mutexes_jni.c.
 *
 * <pre>
 *   monitors    a deadlock of two Java monitors
 *   locks       a deadlock of two ReentrantLocks
 *   mutexes     a deadlock of two pthread mutexes
 *   mixed       a deadlock of one of each
 *   virtual     a deadlock of a virtual and a platform thread (JDK 21 and later)
 *   classes     a deadlock of two static initializers
 *   timed       a cycle that is no deadlock, because one wait has a timeout
 *   backoff     the same, where the wait with the timeout is a virtual thread's
 *   contention  twelve threads behind one that sleeps in a monitor
 *   abandoned   a thread behind a lock whose owner has ended
 *   verbose     a thread with a name of 5,000 characters
 *   healthy     busy threads that take all three kinds, always in one order
 * </pre>
 */
public class Locks {
    private static final int DEPTH = 60, SHOPPERS = 12, FIGHTERS = 4;

    private static final List<BooleanSupplier> unsettled = new ArrayList<>();
    private static int mutexCount;

    static native void lockMutex(int index);

    static native void unlockMutex(int index);

    static native boolean isWanted(int index);

    interface Step {
        void run() throws InterruptedException;
    }

    interface Guard {
        void hold(Step step) throws InterruptedException;

        boolean stops(Thread thread);
    }

    static class Ledger implements Guard {
        public synchronized void hold(Step step) throws InterruptedException {
            step.run();
        }

        public boolean stops(Thread thread) {
            return thread.getState() == Thread.State.BLOCKED;
        }
    }

    static class Stock implements Guard {
        final ReentrantLock lock = new ReentrantLock();

        void acquire() throws InterruptedException {
            lock.lock();
        }

        public void hold(Step step) throws InterruptedException {
            acquire();
            step.run();
            lock.unlock();
        }

        public boolean stops(Thread thread) {
            return lock.hasQueuedThread(thread) && thread.getState() != Thread.State.RUNNABLE;
        }
    }

    static class PatientStock extends Stock {
        void acquire() throws InterruptedException {
            lock.tryLock(1, TimeUnit.DAYS);
        }
    }

    static class Codec implements Guard {
        final int index = mutexCount++;

        public void hold(Step step) throws InterruptedException {
            lockMutex(index);
            step.run();
            unlockMutex(index);
        }

        public boolean stops(Thread thread) {
            return isWanted(index);
        }
    }

    /** Long stacks must not push a fault off the first screen. */
    static void descend(int depth, Step step) throws InterruptedException {
        if (depth == 0)
            step.run();
        else
            relay(depth - 1, step);
    }

    static void relay(int depth, Step step) throws InterruptedException {
        descend(depth, step);
    }

    static Thread start(String name, Step step) throws ReflectiveOperationException {
        Runnable body = () -> {
            try {
                descend(DEPTH, step);
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
        };
        Thread thread;
        if (name.equals("virtual-1") || name.equals("backoff-1")) {
            thread = (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class)
                    .invoke(null, body);
            thread.setName(name);
        } else {
            thread = new Thread(body, name);
            thread.start();
        }
        return thread;
    }

    /** Each thread holds one guard and wants the next. */
    static void cycle(String name, Guard... guards) throws ReflectiveOperationException {
        CountDownLatch allHeld = new CountDownLatch(guards.length);
        for (int i = 0; i < guards.length; i++) {
            Guard own = guards[i], next = guards[(i + 1) % guards.length];
            Thread thread = start(name + "-" + (i + 1), () -> own.hold(() -> {
                allHeld.countDown();
                allHeld.await();
                next.hold(() -> {});
            }));
            unsettled.add(() -> next.stops(thread));
        }
    }

    static void writeSlowly(CountDownLatch held) throws InterruptedException {
        held.countDown();
        Thread.sleep(Long.MAX_VALUE);
    }

    static void contention() throws Exception {
        Ledger ledger = new Ledger();
        CountDownLatch held = new CountDownLatch(1);
        Thread owner = start("auditor", () -> ledger.hold(() -> writeSlowly(held)));
        held.await();
        unsettled.add(() -> owner.getState() == Thread.State.TIMED_WAITING);
        for (int i = 1; i <= SHOPPERS; i++) {
            Thread thread = start("shopper-" + i, () -> ledger.hold(() -> {}));
            unsettled.add(() -> ledger.stops(thread));
        }
    }

    static void takeSome(Guard[] guards, int index) throws InterruptedException {
        if (index == guards.length)
            Thread.yield();
        else if (ThreadLocalRandom.current().nextBoolean())
            guards[index].hold(() -> takeSome(guards, index + 1));
        else
            takeSome(guards, index + 1);
    }

    static void healthy(Guard... guards) throws ReflectiveOperationException {
        for (int i = 1; i <= FIGHTERS; i++)
            start("fighter-" + i, () -> {
                while (true)
                    takeSome(guards, 0);
            });
    }

    static void abandon(Stock stock) throws Exception {
        start("careless", stock::acquire).join();
        Thread heir = start("heir", stock::acquire);
        unsettled.add(() -> stock.stops(heir));
    }

    static final CountDownLatch initializing = new CountDownLatch(2);

    static void meetInitializer() {
        initializing.countDown();
        while (initializing.getCount() > 0)
            Thread.yield();
    }

    static class Prices {
        static {
            meetInitializer();
            new Taxes();
        }
    }

    static class Taxes {
        static {
            meetInitializer();
            new Prices();
        }
    }

    static void stage(String scene) throws Exception {
        switch (scene) {
        case "monitors":
            cycle(scene, new Ledger(), new Ledger());
            break;
        case "locks":
            cycle(scene, new Stock(), new Stock());
            break;
        case "mutexes":
            cycle(scene, new Codec(), new Codec());
            break;
        case "mixed":
            cycle(scene, new Ledger(), new Stock(), new Codec());
            break;
        case "virtual":
            cycle(scene, new Ledger(), new Stock());
            break;
        case "classes":
            start("prices", () -> new Prices());
            start("taxes", () -> new Taxes());
            initializing.await();
            break;
        case "timed":
            cycle(scene, new Ledger(), new PatientStock());
            break;
        case "backoff":
            cycle(scene, new Stock(), new PatientStock());
            break;
        case "contention":
            contention();
            break;
        case "abandoned":
            abandon(new Stock());
            break;
        case "verbose":
            start(String.format("%05000d", 0), () -> Thread.sleep(Long.MAX_VALUE));
            break;
        case "healthy":
            healthy(new Ledger(), new Stock(), new Codec(), new Ledger(), new Codec(), new Stock());
            break;
        default:
            throw new IllegalArgumentException(scene);
        }
    }

    public static void main(String[] arguments) throws Exception {
        System.load(arguments[0]);
        for (int i = 1; i < arguments.length; i++)
            stage(arguments[i]);
        do
            Thread.sleep(10);
        while (!unsettled.stream().allMatch(BooleanSupplier::getAsBoolean));
        // The last waiter has announced itself; this lets it fall asleep.
        Thread.sleep(50);
        System.out.println("ready");
    }
}
