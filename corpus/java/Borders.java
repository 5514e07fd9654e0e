/**
 * Stacks that cross between Java and C. The first argument is the library that is built from
 * corpus/native/borders_jni.c, and the second says how they end:
 *
 *   rest      asleep in C, below Java, C and Java frames
 *   handler   asleep in a signal handler on an alternate stack
 *   segv      a store to address 0x10 in C
 *   null      a call through a null pointer in C
 *   overflow  endless recursion in C
 *   java      a load from address 0x10 in compiled Java code
 */
public class Borders {
    static native void callBack(String ending);
    static native void finish(String ending);
    static native java.nio.ByteBuffer wildBuffer();

    static void outer(String ending) {
        callBack(ending);
    }

    static void inner(String ending) {
        if (ending.equals("java")) faultInJava();
        if (Boolean.parseBoolean(System.getenv("SPIN"))) spin();
        finish(ending);
    }

    /** Mostly in C, called from Java code that leaves no anchor. */
    static void spin() {
        System.out.println("ready");
        while (true) System.nanoTime();
    }

    static long peek(java.nio.ByteBuffer buffer) {
        return buffer.get(0);
    }

    static void faultInJava() {
        java.nio.ByteBuffer[] buffers = {java.nio.ByteBuffer.allocateDirect(8), wildBuffer()};
        long sum = 0;
        for (int i = 0; i <= 50000; i++) sum += peek(buffers[i / 50000]);
        System.out.println(sum);
    }

    public static void main(String[] args) {
        System.load(args[0]);
        outer(args[1]);
    }
}
