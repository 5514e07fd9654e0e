import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** Rests with a value of each type in fields, statics, arrays and frames, for a heap dump. */
public class Dumping {
    static class Base {
        byte small = -3;
        String name = "base";
    }

    static class Derived extends Base {
        boolean flag = true;
        char letter = 'x';
        short half = -300;
        int whole = -70000;
        long wide = 0x0102030405060708L;
        float single = 1.5f;
        double precise = -2.25;
        Object name = new Base[] {null, this};
        Object nothing;
    }

    static class Item {}

    static class Local {}

    static final Derived DERIVED = new Derived();
    static final boolean[] FLAGS = {false, true};
    static final byte[] BYTES = {1, 2, -3};
    static final char[] LETTERS = {'a', 'b'};
    static final short[] HALVES = {1, -2};
    static final float[] SINGLES = {0.5f};
    static final double[] EMPTY = {};
    // These are longer than a segment.
    static final int[] WHOLES = new int[3_000_000];
    static final long[] WIDES = new long[200_000];
    static final Object[] SPARSE = new Object[700_000];
    static final List<Item> ITEMS = new ArrayList<>();
    static short half = -7;
    static double precise = 3.125;
    static volatile Object sink;

    static void hold(CountDownLatch started) {
        Local local = new Local();
        started.countDown();
        while (local != sink) {
            LockSupport.park();
        }
    }

    public static void main(String[] arguments) throws Exception {
        java.util.Arrays.setAll(WHOLES, i -> i);
        java.util.Arrays.setAll(WIDES, i -> -i);
        SPARSE[SPARSE.length - 1] = DERIVED;
        for (int i = 0; i < 20_000; i++) {
            ITEMS.add(new Item());
        }
        CountDownLatch started = new CountDownLatch(2);
        Runnable task = () -> hold(started);
        Thread[] threads = {new Thread(task), new Thread(task)};
        threads[0].start();
        try {
            threads[1] = (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task);
        } catch (NoSuchMethodException old) {
            threads[1].start();
        }
        started.await();
        for (Thread thread : threads) {
            while (thread.getState() != Thread.State.WAITING) {
                Thread.sleep(1);
            }
        }
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
