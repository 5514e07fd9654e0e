import java.io.DataInputStream;
import java.io.InputStream;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;

/**
 * Holds objects of its own classes in each way that the JVM has, and rests. With "moving", it goes
 * on to replace 20,000 of them, one by one, so that each young collection finds them all to copy.
 * With "freezing", virtual threads drop what they have made, and sleep.
 */
public class Census {
    static class Empty {}

    static class Mixed {
        byte small;
        Object first = new Empty();
        long wide;
        java.util.List<String> generic;
    }

    static class Derived extends Mixed {
        short more;
        Object second = new Empty();
    }

    static class Link {
        Link next;
    }

    static class Soft {}

    static class Local {}

    static class Frozen {}

    static class Captured {}

    static class PerThread {}

    static class Moving {}

    static class Garbage {}

    static class Entry extends WeakReference<Object> {
        final Object value = new Empty();

        Entry(ReferenceQueue<Object> queue) {
            super(null, queue);
        }
    }

    /** Its second definition lives only as long as its one instance. */
    public static class Plugin {
        static final Plugin[] STATE = new Plugin[7];
    }

    static class Loader extends ClassLoader {
        Object instantiate(String name) throws Exception {
            try (InputStream in = Census.class.getResourceAsStream(name + ".class")) {
                byte[] bytes = new byte[in.available()];
                new DataInputStream(in).readFully(bytes);
                return defineClass(name, bytes, 0, bytes.length).getConstructor().newInstance();
            }
        }
    }

    static final ThreadLocal<Object> PER_THREAD = new ThreadLocal<>();
    static int negative = -4711;
    static long wide = 1L << 40;
    static char letter = '\uffee';
    static Link chain;
    static Mixed[][] table = new Mixed[33][];
    static Reference<Object> soft = new SoftReference<>(new Soft[] {new Soft(), new Soft()});
    static ReferenceQueue<Object> queue = new ReferenceQueue<>();
    static Supplier<Object> lambda;
    static Object plugin;
    static Object[] moving;
    static volatile Object sink;
    static volatile int rounds;

    static void park(Object held, CountDownLatch started) {
        started.countDown();
        while (held != sink) {
            LockSupport.park();
        }
    }

    static void plant() throws Exception {
        for (int i = 0; i < 5000; i++) {
            Link link = new Link();
            link.next = chain;
            chain = link;
        }
        for (int i = 0; i < table.length; i++) {
            table[i] = new Mixed[i * i];
            for (int j = 0; j < table[i].length; j += 2) {
                table[i][j] = j % 3 == 0 ? new Mixed() : new Derived();
            }
        }
        for (int i = 0; i < 3; i++) {
            new Entry(queue).enqueue();
        }
        Object captured = new Captured();
        lambda = () -> captured;
        plugin = new Loader().instantiate("Census$Plugin");
    }

    static void startThreads() throws Exception {
        boolean hasVirtual = Double.parseDouble(System.getProperty("java.specification.version")) >= 21;
        CountDownLatch started = new CountDownLatch(hasVirtual ? 11 : 1);
        new Thread(() -> {
            PER_THREAD.set(new PerThread());
            park(new Local(), started);
        }).start();
        for (int i = 0; hasVirtual && i < 10; i++) {
            Thread thread = startVirtual(() -> park(new Frozen(), started));
            while (thread.getState() != Thread.State.WAITING) {
                Thread.sleep(1);
            }
        }
        started.await();
    }

    static void keepMoving() {
        for (;;) {
            Object[] next = new Object[moving.length];
            System.arraycopy(moving, 0, next, 0, next.length);
            moving = next;
            for (int i = 0; i < next.length; i++) {
                next[i] = new Moving();
                sink = new byte[64];
            }
        }
    }

    static void makeGarbage() {
        Object[] dropped = new Object[50];
        for (int i = 0; i < dropped.length; i++) {
            dropped[i] = new Garbage();
        }
        sink = dropped;
        sink = null;
    }

    static void keepFreezing() {
        try {
            for (Frozen kept = new Frozen(); ; rounds++) {
                makeGarbage();
                Thread.sleep(5);
                sink = kept;
            }
        } catch (InterruptedException stop) {
            return;
        }
    }

    static Thread startVirtual(Runnable task) throws Exception {
        return (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task);
    }

    public static void main(String[] arguments) throws Exception {
        String mode = arguments.length > 0 ? arguments[0] : "";
        plant();
        if (!mode.equals("tidy")) {
            for (int i = 0; i < 1000; i++) {
                sink = new Garbage();
            }
            sink = null;
            // Leaves ZGC's references stale, and the others' objects moved.
            System.gc();
        }
        startThreads();
        if (mode.equals("moving")) {
            moving = new Object[20_000];
            java.util.Arrays.setAll(moving, i -> new Moving());
            new Thread(Census::keepMoving).start();
        }
        if (mode.equals("freezing")) {
            for (int i = 0; i < 200; i++) {
                startVirtual(Census::keepFreezing);
            }
            while (rounds < 20_000) {
                Thread.sleep(1);
            }
        }
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
