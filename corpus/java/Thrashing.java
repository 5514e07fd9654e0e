import java.util.LinkedList;
import java.util.concurrent.CountDownLatch;

/** Fills its heap, and then does little but full collections, in which every request waits. */
public class Thrashing {
    static final LinkedList<byte[]> live = new LinkedList<>();
    static volatile Object sink;

    static void serve(CountDownLatch full) {
        while (true) {
            try {
                full.await();
                sink = new byte[20_000];
            } catch (OutOfMemoryError | InterruptedException e) {
                sink = null;
            }
        }
    }

    public static void main(String[] arguments) {
        CountDownLatch full = new CountDownLatch(1);
        for (int i = 0; i < 4; i++)
            new Thread(() -> serve(full), "request-handler-number-" + i).start();
        System.out.println("filling");
        try {
            while (true)
                live.add(new byte[100]);
        } catch (OutOfMemoryError e) {
            for (int i = 0; i < 15_000; i++)
                live.poll();
        }
        System.out.println("ready");
        full.countDown();
    }
}
