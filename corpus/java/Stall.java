import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/**
 * A service that measures how long it is held. For each line of input it prints its longest stall
 * since the last, in nanoseconds.
 * Usage: Stall THREADS LIVE_MIB [idle|halves|allocate|map|wedge]
 */
public class Stall {
    static final int BLOCK = 16 * 1024;
    static final long TICK_NS = 500_000;
    static final long ALLOCATION_PER_SECOND = 500L << 20;
    static final AtomicLong longest = new AtomicLong();
    static byte[][] live;
    static volatile Object sink;

    static void rest(int depth) {
        if (depth > 0) {
            rest(depth - 1);
        }
        while (true) {
            LockSupport.park();
        }
    }

    /** A new thread maps its stack's guard, so it waits for whoever has locked the address space. */
    static void changeMappings() {
        Thread thread = new Thread();
        thread.start();
        try {
            thread.join();
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    static void measure(boolean maps) {
        for (long last = System.nanoTime(); ; ) {
            LockSupport.parkNanos(TICK_NS);
            if (maps) {
                changeMappings();
            }
            long now = System.nanoTime();
            longest.accumulateAndGet(now - last - TICK_NS, Math::max);
            last = now;
        }
    }

    static byte[] block(long seed) {
        byte[] bytes = new byte[BLOCK];
        Arrays.fill(bytes, (byte) (seed | 1));
        return bytes;
    }

    /** It compresses to about a quarter, as a real heap might. */
    static byte[] noisyBlock(int seed) {
        byte[] bytes = block(seed);
        long noise = seed;
        for (int i = 0; i < BLOCK; i += 8) {
            noise = noise * 6364136223846793005L + 1;
            bytes[i] = (byte) (noise >>> 56);
        }
        return bytes;
    }

    /** It compresses only to a half. */
    static byte[] denseBlock(int seed) {
        byte[] bytes = new byte[BLOCK];
        new java.util.Random(seed).nextBytes(bytes);
        for (int i = 0; i < BLOCK; i++) {
            bytes[i] &= 15;
        }
        return bytes;
    }

    static void allocate() {
        while (true) {
            long end = System.nanoTime() + 10_000_000;
            for (long i = 0; i < ALLOCATION_PER_SECOND / 100 / BLOCK; i++) {
                sink = block(end + i);
            }
            LockSupport.parkNanos(end - System.nanoTime());
        }
    }

    /** Once C2 has compiled them, counted loops have no safepoint poll. */
    static long spin(int rounds) {
        long hash = 1;
        for (int i = 0; i < rounds; i++) {
            for (int j = 0; j < rounds; j++) {
                hash = hash * 31 + (hash >>> 7) + j;
            }
        }
        return hash;
    }

    static void wedge() {
        for (int i = 0; i < 20_000; i++) {
            sink = spin(20);
        }
        start("collector", () -> {
            while (true) {
                LockSupport.parkNanos(20_000_000);
                System.gc();
            }
        });
        sink = spin(Integer.MAX_VALUE - 100);
    }

    static void start(String name, Runnable body) {
        new Thread(body, name).start();
    }

    public static void main(String[] arguments) throws Exception {
        String mode = arguments.length > 2 ? arguments[2] : "idle";
        live = new byte[(int) ((Long.parseLong(arguments[1]) << 20) / BLOCK)][];
        Arrays.setAll(live, mode.equals("halves") ? Stall::denseBlock : Stall::noisyBlock);
        for (int i = 0; i < Integer.parseInt(arguments[0]); i++) {
            start("worker-" + i, () -> rest(40));
        }
        System.gc();
        System.out.println("ready");
        if (mode.equals("allocate") || mode.equals("wedge")) {
            start(mode, mode.equals("wedge") ? Stall::wedge : Stall::allocate);
        }
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        if (input.readLine() != null) {
            start("meter", () -> measure(mode.equals("map")));
            do {
                System.out.println(longest.getAndSet(0));
            } while (input.readLine() != null);
        }
    }
}
