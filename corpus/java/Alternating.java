// release 22
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.invoke.MethodHandle;

/**
 * Two virtual threads that take turns on one carrier through Object.wait, always below churn().
 * They call sched_yield, which is where the stepper begins.
 */
public class Alternating {
    private static final int WARM_TURNS = 20_000;
    private static final MethodHandle YIELD = Linker.nativeLinker().downcallHandle(
            Linker.nativeLinker().defaultLookup().find("sched_yield").get(), FunctionDescriptor.ofVoid());
    private static final Object turn = new Object();
    private static int turns;

    static void pass() throws Throwable {
        synchronized (turn) {
            if (++turns == WARM_TURNS)
                System.out.println("ready");
            YIELD.invokeExact();
            turn.notify();
            turn.wait();
        }
    }

    static void churn() {
        try {
            while (true)
                pass();
        } catch (Throwable e) {
            throw new IllegalStateException(e);
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        System.setProperty("jdk.virtualThreadScheduler.parallelism", "1");
        System.setProperty("jdk.virtualThreadScheduler.maxPoolSize", "1");
        Thread.startVirtualThread(Alternating::churn);
        Thread.startVirtualThread(Alternating::churn).join();
    }
}
