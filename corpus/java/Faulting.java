import java.lang.reflect.Field;

/** Crashes the JVM at once, with no native library: it stores to address 0 through Unsafe. */
public class Faulting {
    static void store() throws ReflectiveOperationException {
        Class<?> unsafe = Class.forName("sun.misc.Unsafe");
        Field instance = unsafe.getDeclaredField("theUnsafe");
        instance.setAccessible(true);
        unsafe.getMethod("putAddress", long.class, long.class).invoke(instance.get(null), 0L, 1L);
    }

    public static void main(String[] arguments) throws ReflectiveOperationException {
        Thread.currentThread().setName("faulting-request-handler");
        store();
    }
}
