// release 21
import java.lang.reflect.Constructor;
import java.util.concurrent.Executor;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;

/**
 * A virtual thread that is deadlocked inside a scheduler, where JDK 21 has it act as its carrier.
 * It needs --add-opens=java.base/java.lang=ALL-UNNAMED.
 */
public class Scheduling {
    private static final ReentrantLock queue = new ReentrantLock(), ledger = new ReentrantLock();

    static Thread.Builder scheduledBy(Executor scheduler) throws ReflectiveOperationException {
        Constructor<?> constructor =
                Thread.ofVirtual().getClass().getDeclaredConstructor(Executor.class);
        constructor.setAccessible(true);
        return (Thread.Builder) constructor.newInstance(scheduler);
    }

    static void await(BooleanSupplier condition) {
        while (!condition.getAsBoolean())
            LockSupport.parkNanos(1_000_000);
    }

    static void wake(Thread sleeper) {
        ledger.lock();
        Thread.yield();
        LockSupport.unpark(sleeper);
    }

    public static void main(String[] arguments) throws Exception {
        Thread sleeper = scheduledBy(task -> {
            queue.lock();
            new Thread(task).start();
            queue.unlock();
        }).start(LockSupport::park);
        await(() -> sleeper.getState() == Thread.State.WAITING);
        queue.lock();
        Thread.ofVirtual().name("waker").start(() -> wake(sleeper));
        await(queue::hasQueuedThreads);
        new Thread(() -> {
            await(ledger::hasQueuedThreads);
            System.out.println("ready");
        }).start();
        ledger.lock();
    }
}
