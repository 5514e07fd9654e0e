import java.util.concurrent.locks.LockSupport;

/** The main thread parks and computes by turns, each for well under a millisecond. */
public class Napping {
    static volatile long counter;

    static void compute() {
        for (int i = 0; i < 100_000; i++) {
            counter++;
        }
    }

    public static void main(String[] arguments) {
        System.out.println("ready");
        while (true) {
            LockSupport.parkNanos(500_000);
            compute();
        }
    }
}
