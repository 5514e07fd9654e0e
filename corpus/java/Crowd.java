// release 21
/** That many virtual threads, which stay cheap because their scheduler never gets to them. */
public class Crowd {
    public static void main(String[] arguments) throws InterruptedException {
        System.setProperty("jdk.virtualThreadScheduler.parallelism", "1");
        Runnable idle = () -> {
            synchronized (Crowd.class) {}
        };
        // Up to JDK 23, the first one keeps the carrier while it waits.
        synchronized (Crowd.class) {
            for (int i = Integer.parseInt(arguments[0]); i > 0; i--)
                Thread.startVirtualThread(idle);
            System.out.println("ready");
            Thread.sleep(Integer.MAX_VALUE);
        }
    }
}
