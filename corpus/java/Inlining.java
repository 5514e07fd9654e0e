// release 11
import java.lang.reflect.Field;
import sun.misc.Unsafe;

/**
 * Compiled code that stands where the JVM has no PcDesc, with a known chain of calls.
 *
 * "crash" faults in an arraycopy stub, after inlined checks have returned.
 * "spin" loops for ever in an inlined method, after another has returned.
 * "adapters" calls in and out of compiled code, if `interpreted` is kept from the compilers.
 */
public class Inlining {
    static volatile int sink;
    static volatile boolean endless;

    static void check(byte[] bytes) {
        if (bytes.length < 8 || bytes[7] != 0) throw new IllegalArgumentException();
    }

    static void copy(Unsafe unsafe, long address, byte[] bytes) {
        check(bytes);
        unsafe.copyMemory(null, address, bytes, Unsafe.ARRAY_BYTE_BASE_OFFSET, bytes.length);
    }

    static void crash() throws Exception {
        Field field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        Unsafe unsafe = (Unsafe) field.get(null);
        byte[] bytes = new byte[64];
        long address = unsafe.allocateMemory(bytes.length);
        unsafe.setMemory(address, bytes.length, (byte) 0);
        for (int i = 0; i < 30000; i++) copy(unsafe, address, bytes);
        copy(unsafe, 8, bytes);
    }

    static void loop(int turns) {
        while (endless | turns-- > 0) sink++;
    }

    static void checkAndLoop(byte[] bytes) {
        check(bytes);
        loop(3);
    }

    static void spin() {
        byte[] bytes = new byte[8];
        for (int i = 0; i < 30000; i++) checkAndLoop(bytes);
        endless = true;
        System.out.println("ready");
        checkAndLoop(bytes);
    }

    static int compiled(int x) { return x + 1; }
    static int interpreted(int x) { return compiled(x); }
    static void round() {
        Thread.yield();
        for (int i = 0; i < 100; i++) sink += interpreted(i);
    }

    static void adapters(boolean training) {
        for (int i = 0; i < 10000; i++) round();
        System.out.println("ready");
        while (!training) round();
    }

    public static void main(String[] args) throws Exception {
        if (args[0].equals("crash")) crash();
        else if (args[0].equals("spin")) spin();
        else adapters(args[0].equals("training"));
    }
}
