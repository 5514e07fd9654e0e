/**
 * A thread that holds up a safepoint for minutes, in a counted loop where C2 puts no poll. Run it
 * with -Xbatch -XX:-TieredCompilation -XX:+UseSerialGC. The stall begins just after "ready".
 */
public class SlowSafepoint {
    private static final int WARM_UP_CALLS = 20_000;

    private static volatile boolean entered;
    private static long result;

    static long checksum(int rounds, long divisor) {
        long sum = divisor;
        entered = true;
        for (int i = 0; i < rounds; i++)
            sum = (sum * 31 + i) / divisor * 37 / divisor * 41 / divisor * 43 / divisor + i;
        return sum;
    }

    public static void main(String[] arguments) throws InterruptedException {
        for (int i = 0; i < WARM_UP_CALLS; i++)
            result += checksum(20, 7 + i);
        Thread spinner = new Thread(() -> {
            while (true)
                result += checksum(Integer.MAX_VALUE - 100, result | 1);
        }, "spinner");
        entered = false;
        System.out.println("ready");
        spinner.start();
        while (!entered)
            Thread.sleep(1);
        while (true)
            System.gc();
    }
}
