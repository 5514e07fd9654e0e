import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.MutableCallSite;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.locks.LockSupport;

/**
 * Threads whose variables all follow from one number, n, which changes with each round; see
 * tests/lib/variables.py. They allocate so that objects move under their frames, and are
 * deoptimized again and again. Where the JDK has virtual threads, half of them are such.
 */
public class Variables implements Runnable {
    enum Colour { RED, GREEN { }, BLUE }

    static final class Item {
        final int id;
        final String label;

        Item(int id, String label) {
            this.id = id;
            this.label = label;
        }
    }

    static final Colour[] COLOURS = Colour.values();
    static final MutableCallSite SITE = new MutableCallSite(MethodType.methodType(int.class));
    static final MethodHandle CHANGING = SITE.dynamicInvoker();
    static volatile Object kept;
    static volatile long sum;

    int round;

    @Override
    public void run() {
        for (int next = 100_000; ; next++) {
            round = next;
            outer(next, next * 0x100000001L, "t" + next);
        }
    }

    /** Its arguments are dead from the first call on. */
    void outer(int n, long wide, String text) {
        Item item = new Item(n, text);
        double ratio = n + 0.5;
        sum += middle(n, item, ratio, (byte) (n | 1), n % 2 == 0) + (long) ratio;
        rest(item.id);
        kept = item;
    }

    long middle(int n, Item item, double ratio, byte small, boolean even) {
        float part = n % 1000 + 0.25f;
        Integer box = n + 1;
        Colour colour = COLOURS[n % 3];
        char letter = (char) ('a' + n % 26);
        long wide = n * 0x100000001L;
        double constant = -2.718281828459045;
        long large = -81985529216486895L;
        String nothing = null;
        switch (n % 5) {
        case 0:
            // This slot keeps its pointer below, where no collector updates it.
            String text = "t" + n;
            kept = text;
            break;
        case 1:
            int twin = n;
            sum += twin;
            break;
        default:
        }
        try {
            sum += inner(n, wide, part, ratio, "t" + n, item);
        } catch (IllegalStateException thrown) {
            rest(n);
        }
        kept = nothing == null ? box : colour;
        return (long) (part + ratio + constant) + letter + wide + large + small + (even ? item.id : 0);
    }

    synchronized long inner(int n, long wide, float part, double ratio, String text, Item item) {
        int[] numbers = {n, n + 1};
        long total = 0;
        for (long turn = 0; turn < 300; turn++)
            total += (long) (ratio * turn + part) ^ wide ^ text.length() ^ item.id;
        kept = new byte[2048];
        rest(n);
        if (n % 7 == 0)
            throw FAILURE;
        return total + numbers[1] + text.length() + item.id + (long) (ratio + part) + wide;
    }

    static final IllegalStateException FAILURE = new IllegalStateException();

    static void rest(int n) {
        try {
            sum += (int) CHANGING.invokeExact();
        } catch (Throwable impossible) {
            throw new AssertionError(impossible);
        }
        if (n % 61 == 0)
            LockSupport.parkNanos(2_000_000);
        else if (n % 61 == 1)
            Thread.yield();
    }

    static ThreadFactory virtualThreads() {
        try {
            Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
            return (ThreadFactory) Class.forName("java.lang.Thread$Builder").getMethod("factory").invoke(builder);
        } catch (ReflectiveOperationException older) {
            return Thread::new;
        }
    }

    public static void main(String[] arguments) throws Exception {
        SITE.setTarget(MethodHandles.constant(int.class, 0));
        for (int i = 0; i < 6; i++) {
            Thread thread = (i % 2 == 0 ? (ThreadFactory) Thread::new : virtualThreads()).newThread(new Variables());
            thread.setName("round-" + i);
            thread.start();
        }
        System.out.println("ready");
        for (int tick = 1; ; tick++) {
            Thread.sleep(5);
            // A safepoint that moves nothing, at which compiled code has its variables in registers.
            Thread.getAllStackTraces();
            if (tick % 40 == 0)
                System.gc();
            if (tick % 300 == 0)
                SITE.setTarget(MethodHandles.constant(int.class, tick));
        }
    }
}
