import java.io.ByteArrayOutputStream;
import java.io.InputStream;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.Arrays;
import java.util.function.IntUnaryOperator;
import java.util.zip.CRC32;

/**
 * Two threads, "busy-0" and "busy-1", that never rest and keep passing through every kind of
 * generated code. With an argument, they run only the workloads that it names.
 *
 * A yield marks the start of each workload and each deoptimization, for a tracer to step from.
 */
public class Busy {
    static volatile long sink;
    static final Object SHARED = new Object();
    static final String[] WORKLOADS = {"interfaces", "recursion", "exceptions", "allocation",
        "locks", "arraycopy", "math", "handles", "deoptimization"};

    interface Shape { int area(int scale); }
    abstract static class Base implements Shape { abstract int sides(); }
    static class Square extends Base {
        public int area(int scale) { return scale * scale; }
        int sides() { return 4; }
    }
    static class Triangle extends Base {
        public int area(int scale) { return scale * sides() / 2; }
        int sides() { return 3; }
    }
    static class Hexagon extends Base {
        public int area(int scale) { return many(scale, 1, 2, 3, 4, 5, 6, 7, 8L, 9.0); }
        int sides() { return 6; }
    }
    static final Base[] SHAPES = {new Square(), new Triangle(), new Hexagon()};

    static int many(int a, int b, int c, int d, int e, int f, int g, int h, long i, double j) {
        return a + b * c + d * e + f * g + h + (int) i + (int) j;
    }

    static long interfaces(int i) {
        Shape shape = SHAPES[i % 3];
        return shape.area(i) + SHAPES[(i + 1) % 3].sides();
    }

    static int even(int n) { return n == 0 ? 1 : odd(n - 1) + 1; }
    static int odd(int n) {
        switch (n % 19) {
            case 1: return third(n - 1) * 3;
            case 3: return even(n - 1) * 5;
            case 5: return third(n - 1) * 7;
            case 7: return even(n - 1) * 11;
            default: return n == 0 ? 0 : even(n - 1);
        }
    }
    static int third(int n) { return n == 0 ? 2 : even(n - 1) + 2; }
    static long recursion(int i) { return even(i % 23); }

    static final class Quiet extends RuntimeException {
        Quiet() { super(null, null, false, false); }
    }
    static int thrower(int i, int[] values) {
        if (i % 3 == 0) throw new Quiet();
        return values[0] / (i % 5);
    }
    static synchronized int passer(int i) { return thrower(i, i % 7 == 0 ? null : new int[1]); }
    static int finisher(int i) {
        try {
            return passer(i);
        } finally {
            sink++;
        }
    }
    static long exceptions(int i) {
        try {
            return finisher(i);
        } catch (RuntimeException e) {
            return 1;
        }
    }

    static final Object[] KEPT = new Object[1024];
    static Object make(int i) {
        return i % 16 == 0 ? new long[2][i % 100] : i % 2 == 0 ? new byte[i % 4096] : "n" + i;
    }
    static long allocation(int i) {
        KEPT[i % KEPT.length] = make(i);
        return System.identityHashCode(KEPT[i * 7 % KEPT.length]);
    }

    synchronized int guarded(int i) { return i + 1; }
    static long locks(int i) {
        synchronized (SHARED) {
            return new Busy().guarded(i) + even(i % 5);
        }
    }

    static final String TEXT = "a needle in a haystack, and then another needle";
    static long arraycopy(int i) {
        byte[] bytes = new byte[64 + i % 200];
        Arrays.fill(bytes, (byte) i);
        System.arraycopy(bytes, 0, bytes, 3, bytes.length - 3);
        Shape[] shapes = Arrays.copyOf((Object[]) SHAPES, 3, Shape[].class);
        CRC32 crc = new CRC32();
        crc.update(bytes, 0, bytes.length);
        return crc.getValue() + shapes.clone().length + TEXT.substring(i % 40).indexOf("ne");
    }

    static long math(int i) {
        double x = i * 0.37;
        return (long) (Math.sin(x) + Math.exp(x % 7) + Math.log(x + 1) + Math.pow(x, 1.7))
            + (int) (x * 1e300) + System.nanoTime() + System.currentTimeMillis();
    }

    static MethodHandle handle;
    static int target(int i) { return i * 31; }
    static long handles(int i) throws Throwable {
        IntUnaryOperator lambda = value -> target(value) + i;
        return (int) handle.invokeExact(i) + lambda.applyAsInt(i);
    }

    /** Loaded afresh each time, so that it is compiled, and deoptimized, without end. */
    public static class Fickle implements Runnable {
        static class Step { int next(int i) { return i + 1; } }
        static class LateStep extends Step { int next(int i) { return i + 2; } }
        Step step = new Step();

        int leaf(int i, int surprise) {
            if (surprise == 1) return target(i);
            if (surprise == 2) step = late();
            return step.next(i);
        }
        static Step late() {
            try {
                Step step = (Step) Class.forName("Busy$Fickle$LateStep").getDeclaredConstructor()
                    .newInstance();
                Thread.yield();
                return step;
            } catch (ReflectiveOperationException e) {
                throw new AssertionError(e);
            }
        }
        static int target(int i) { return i ^ 5; }
        int middle(int i, int surprise) { return leaf(i, surprise) + step.next(i); }

        public void run() {
            int sum = 0;
            for (int surprise = 1; surprise <= 2; surprise++) {
                for (int i = 0; i < 30000; i++) sum += middle(i, 0);
                Thread.yield();
                sum += middle(sum, surprise);
            }
            sink = sum;
        }
    }

    static class FreshLoader extends ClassLoader {
        @Override
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (!name.startsWith("Busy")) return super.loadClass(name, resolve);
            try (InputStream in = Busy.class.getResourceAsStream(name + ".class")) {
                ByteArrayOutputStream out = new ByteArrayOutputStream();
                byte[] buffer = new byte[4096];
                for (int n; (n = in.read(buffer)) > 0; ) out.write(buffer, 0, n);
                return defineClass(name, out.toByteArray(), 0, out.size());
            } catch (java.io.IOException e) {
                throw new ClassNotFoundException(name, e);
            }
        }
    }

    static void deoptimization() throws Exception {
        ((Runnable) new FreshLoader().loadClass("Busy$Fickle").getConstructor().newInstance()).run();
    }

    static long once(int workload, int i) throws Throwable {
        switch (workload) {
            case 0: return interfaces(i);
            case 1: return recursion(i);
            case 2: return exceptions(i);
            case 3: return allocation(i);
            case 4: return locks(i);
            case 5: return arraycopy(i);
            case 6: return math(i);
            default: return handles(i);
        }
    }

    static void round(int workload) throws Throwable {
        if (workload == WORKLOADS.length - 1) {
            deoptimization();
            return;
        }
        Thread.yield();
        for (int i = 0; i < 20000; i++) sink += once(workload, i);
    }

    static class Worker extends Thread {
        final String only;
        Worker(int number, String only) {
            super("busy-" + number);
            this.only = only;
        }
        @Override
        public void run() {
            try {
                for (int i = 0; ; i = (i + 1) % WORKLOADS.length)
                    if (only == null || only.contains(WORKLOADS[i])) round(i);
            } catch (Throwable e) {
                e.printStackTrace();
                System.exit(1);
            }
        }
    }

    public static void main(String[] args) throws Throwable {
        handle = MethodHandles.lookup().findStatic(Busy.class, "target",
            MethodType.methodType(int.class, int.class));
        for (int i = 0; i < Integer.getInteger("threads", 2); i++)
            new Worker(i, args.length > 0 ? args[0] : null).start();
        System.out.println("ready");
    }
}
