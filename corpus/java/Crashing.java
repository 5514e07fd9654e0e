import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;

/** Ends the JVM in the way that its second argument names. The first is crashing_jni.cpp's library. */
public class Crashing {
    /** Stands for the program's data, of which no report or small file may have a part. */
    static final long SECRET = 0x5ec2e7c0ffee1234L;

    static volatile long sink;
    static Object[] kept;

    static native void fail(String how, long secret);

    /** A method of sun.misc.Unsafe, which javac hides when it compiles for Java 8. */
    static MethodHandle unsafe(String name, Class<?>... parameters) {
        try {
            Class<?> type = Class.forName("sun.misc.Unsafe");
            Field instance = type.getDeclaredField("theUnsafe");
            instance.setAccessible(true);
            return MethodHandles.lookup().unreflect(type.getMethod(name, parameters)).bindTo(instance.get(null));
        } catch (ReflectiveOperationException error) {
            throw new AssertionError(error);
        }
    }

    static class Memory {
        static final MethodHandle COPY = unsafe("copyMemory", long.class, long.class, long.class);
    }

    static int length(String text) {
        return text.length();
    }

    static void copy(long from, long to, long size) throws Throwable {
        Memory.COPY.invokeExact(from, to, size);
    }

    static long victim(int count) {
        long sum = 0;
        for (int i = 0; i < count; i++)
            for (int j = 0; j < count; j++) sum += (sum ^ i) * j + 1;
        return sum;
    }

    static void fillHeap() {
        List<byte[]> all = new ArrayList<>();
        while (true) all.add(new byte[1 << 20]);
    }

    public static void main(String[] arguments) throws Throwable {
        System.load(arguments[0]);
        switch (arguments[1]) {
            case "heap":
                fillHeap();
                break;
            case "exception":
                throw new IllegalStateException("no such order");
            case "handler":
                for (int i = 0; i < 20_000; i++) sink += length("warm");
                fail("handler", SECRET);
                sink += length(null);
                break;
            case "stub":
                long buffer = (long) unsafe("allocateMemory", long.class).invokeExact(8192L);
                for (int i = 0; i < 50_000; i++) copy(buffer, buffer + 4096, 1024 + i % 2 * 8);
                copy(4096, buffer, 1024);
                break;
            case "compiler":
                for (int i = 0; i < 100_000; i++) sink += victim(10);
                break;
            case "collector":
                kept = new Object[] {null};
                int first = (int) unsafe("arrayBaseOffset", Class.class).invoke(Object[].class);
                unsafe("putInt", Object.class, long.class, int.class).invoke(kept, first, 64);
                System.gc();
                break;
            case "rest":
                System.out.println("ready");
                new CountDownLatch(1).await();
                break;
            default:
                fail(arguments[1], SECRET);
        }
    }
}
