import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Phaser;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/**
 * A report in which it is hard to find one's way: 2,000 threads in groups of 50, a deadlock of two
 * with long names far down their stacks, and a lock whose owner has ended.
 */
public class Throng {
    static final String LONG_NAME = "com.example.orders.replication.a+b.partition-consumer-";
    static final List<Thread> THREADS = new ArrayList<>();

    // Each path through these two is another stack, which is no recursion.
    static void left(int path, Runnable last) {
        step(path, last);
    }

    static void right(int path, Runnable last) {
        step(path, last);
    }

    static void step(int path, Runnable last) {
        if (path <= 1) {
            last.run();
        } else if (path % 2 == 0) {
            left(path / 2, last);
        } else {
            right(path / 2, last);
        }
    }

    static void rest() {
        while (true) {
            LockSupport.park();
        }
    }

    static void cross(Object own, Object other, Phaser bothHeld) {
        synchronized (own) {
            bothHeld.arriveAndAwaitAdvance();
            synchronized (other) {
                rest();
            }
        }
    }

    static Thread start(String name, Runnable body) {
        Thread thread = new Thread(null, body, name, 200_000);
        thread.start();
        THREADS.add(thread);
        return thread;
    }

    public static void main(String[] arguments) throws InterruptedException {
        for (int i = 0; i < 2000; i++) {
            int path = 64 + i % 40;
            start("z-worker-" + i, () -> step(path, Throng::rest));
        }
        Object[] locks = {new Object(), new Object()};
        Phaser bothHeld = new Phaser(2);
        Thread[] crossing = new Thread[2];
        for (int i = 0; i < 2; i++) {
            Object own = locks[i], other = locks[1 - i];
            crossing[i] = start(LONG_NAME + i, () -> step(0x5a5a5a5a, () -> cross(own, other, bothHeld)));
        }
        ReentrantLock abandoned = new ReentrantLock();
        start("careless", abandoned::lock).join();
        start("heir", abandoned::lock);
        for (Thread thread : THREADS) {
            while (thread.getState() == Thread.State.RUNNABLE) {
                Thread.sleep(1);
            }
        }
        while (crossing[0].getState() != Thread.State.BLOCKED || crossing[1].getState() != Thread.State.BLOCKED) {
            Thread.sleep(1);
        }
        System.out.println("ready");
    }
}
