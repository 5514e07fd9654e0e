/** A thread that never stops running, and holds the lock of an object that is new. */
public class Spinning {
    private static volatile long turns;

    public static void main(String[] arguments) {
        synchronized (new Spinning()) {
            while (true)
                if (turns++ == 0)
                    System.out.println("ready");
        }
    }
}
