import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.locks.LockSupport;

/**
 * Keeps the collector moving thread objects, their names and their locks.
 *
 * <p>Usage: Collecting young|full. Each resident is named after its id and holds a Ledger. All are
 * laid out alike, so that a reference which is followed too early finds a plausible wrong object.
 */
public class Collecting {
    private static final int RESIDENTS = 40;

    private static final Object[] kept = new Object[20_000];
    private static volatile long sink;

    static final class Ledger {}

    static final class Resident extends Thread {
        final Object decoy = new StringBuilder("decoy").toString();
        final Ledger ledger = new Ledger();
        volatile boolean dismissed;

        Resident() {
            setName("resident-number-" + getId());
        }

        void reside() {
            while (!dismissed)
                LockSupport.park();
        }

        @Override
        public void run() {
            synchronized (ledger) {
                reside();
            }
        }
    }

    /** Stops at a poll in its loop, where compiled code may keep the lock's owner in a register. */
    static void spin(Ledger ledger) {
        synchronized (ledger) {
            for (long i = 0; i < 100_000 + (sink & 1); i++)
                sink++;
        }
    }

    static void replaceOldest(Deque<Resident> residents) {
        Resident newest = new Resident();
        newest.start();
        residents.addLast(newest);
        if (residents.size() > RESIDENTS) {
            Resident oldest = residents.removeFirst();
            oldest.dismissed = true;
            LockSupport.unpark(oldest);
        }
    }

    public static void main(String[] arguments) {
        boolean full = arguments[0].equals("full");
        Ledger spinnersLedger = new Ledger();
        new Thread(() -> {
            while (true)
                spin(spinnersLedger);
        }, "spinner").start();

        Deque<Resident> residents = new ArrayDeque<>();
        while (residents.size() < RESIDENTS)
            replaceOldest(residents);
        for (long round = 0;; round++) {
            replaceOldest(residents);
            for (int i = 0; i < kept.length; i++)
                kept[i] = new byte[16 + i % 64];
            if (full)
                System.gc();
            if (round == 5)
                System.out.println("ready");
        }
    }
}
