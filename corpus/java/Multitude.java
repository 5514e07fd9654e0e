// release 21
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Very many virtual threads, each parked for a ticket of its own. The two newest are in a deadlock.
 * Usage: Multitude THREADS DEPTH [busy|locked|platform]
 *
 * A file named "go" makes a few of them move on, end or begin, after a collection if there is a
 * file named "collect". With "busy", some do so all the time. With "locked", each
 * holds its ticket's monitor. With "platform", they are no virtual threads.
 */
public class Multitude {
    static final class Ticket {
        volatile Runnable next;
    }

    static final class Later {
        static void rest(int depth) {
            if (depth > 0)
                rest(depth - 1);
            else
                while (true)
                    LockSupport.park(Later.class);
        }
    }

    static final int MOVERS = 50;
    static CountDownLatch arrived;

    static void descend(int depth, Ticket ticket) {
        if (depth > 0) {
            descend(depth - 1, ticket);
            return;
        }
        arrived.countDown();
        while (ticket.next == null)
            LockSupport.park(ticket);
        ticket.next.run();
    }

    static void settle(Thread thread) {
        while (thread.getState() != Thread.State.WAITING && thread.isAlive())
            Thread.yield();
    }

    static void deadlock(String name) {
        ReentrantLock[] locks = {new ReentrantLock(), new ReentrantLock()};
        CountDownLatch held = new CountDownLatch(2);
        Thread[] pair = new Thread[2];
        for (int i = 0; i < 2; i++) {
            ReentrantLock own = locks[i], other = locks[1 - i];
            pair[i] = Thread.ofVirtual().name(name + i).start(() -> {
                own.lock();
                held.countDown();
                while (held.getCount() > 0)
                    Thread.yield();
                other.lock();
            });
        }
        for (Thread thread : pair)
            settle(thread);
    }

    static void move(Thread[] threads, Ticket[] tickets) {
        for (int i = 0; i < 2 * MOVERS; i++) {
            int chosen = i * (threads.length / (2 * MOVERS));
            CountDownLatch woken = new CountDownLatch(1);
            boolean ends = i % 2 == 0;
            tickets[chosen].next = () -> {
                woken.countDown();
                if (!ends)
                    Later.rest(60);
            };
            LockSupport.unpark(threads[chosen]);
            while (woken.getCount() > 0)
                Thread.yield();
            settle(threads[chosen]);
        }
        for (int i = 0; i < 2 * MOVERS; i++)
            settle(Thread.ofVirtual().name("newcomer").start(() -> Later.rest(20)));
        deadlock("late-");
    }

    /** Twenty thousand short tasks a second, which allocate. */
    static void keepBusy() {
        while (true) {
            for (int i = 0; i < 20; i++)
                Thread.startVirtualThread(() -> {
                    Ticket[] garbage = new Ticket[256];
                    LockSupport.parkNanos(garbage, 20_000_000);
                });
            LockSupport.parkNanos(1_000_000);
        }
    }

    public static void main(String[] arguments) throws Exception {
        int count = Integer.parseInt(arguments[0]), depth = Integer.parseInt(arguments[1]);
        String mode = arguments.length > 2 ? arguments[2] : "";
        Thread.Builder builder = mode.equals("platform") ? Thread.ofPlatform() : Thread.ofVirtual();
        Thread[] threads = new Thread[count];
        Ticket[] tickets = new Ticket[count];
        arrived = new CountDownLatch(count);
        for (int i = 0; i < count; i++) {
            Ticket ticket = tickets[i] = new Ticket();
            threads[i] = builder.start(!mode.equals("locked") ? () -> descend(depth, ticket) : () -> {
                synchronized (ticket) {
                    descend(depth, ticket);
                }
            });
        }
        arrived.await();
        for (Thread thread : threads)
            settle(thread);
        deadlock("early-");
        if (mode.equals("busy"))
            Thread.ofPlatform().daemon().start(Multitude::keepBusy);
        System.out.println("ready");
        while (!Files.exists(Path.of("go")))
            Thread.sleep(20);
        if (Files.exists(Path.of("collect")))
            System.gc();
        move(threads, tickets);
        System.out.println("moved");
        Thread.sleep(Integer.MAX_VALUE);
    }
}
