import java.util.concurrent.locks.LockSupport;

/** One thread that rests under N frames. Usage: Deep N */
public class Deep {
    private static final long BYTES_PER_FRAME = 256;

    private static void descend(int depth) {
        if (depth > 1) {
            descend(depth - 1);
        }
        System.out.println("ready");
        while (true) {
            LockSupport.park();
        }
    }

    public static void main(String[] arguments) {
        int depth = Integer.parseInt(arguments[0]);
        new Thread(null, () -> descend(depth), "deep", (1 << 20) + depth * BYTES_PER_FRAME).start();
    }
}
