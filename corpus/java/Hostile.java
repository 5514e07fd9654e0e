/**
 * Names that try to drive a terminal, break a line, forge a field or run in a page. Each ends in a
 * deadlock, so that it also appears in the findings.
 */
public class Hostile {
    static final String[] NAMES = {
        "esc\u001b]0;title\u0007\u001b[2J\u009b31m\u202e\r\n\"forged\" #1 prio=5 tid=0x1 nid=0x1;",
        "</pre></div></script><!--<script>document.title='run'</script><img src=x>&amp; %s%n\\",
    };

    public static void main(String[] arguments) throws InterruptedException {
        Object[] locks = {new Object(), new Object()};
        java.util.concurrent.Phaser bothHeld = new java.util.concurrent.Phaser(2);
        Thread[] threads = new Thread[2];
        for (int i = 0; i < 2; i++) {
            Object own = locks[i], other = locks[1 - i];
            threads[i] = new Thread(() -> {
                synchronized (own) {
                    bothHeld.arriveAndAwaitAdvance();
                    synchronized (other) {
                        System.out.println("unreachable");
                    }
                }
            }, NAMES[i]);
            threads[i].start();
        }
        for (Thread thread : threads)
            while (thread.getState() != Thread.State.BLOCKED)
                Thread.sleep(1);
        System.out.println("ready");
    }
}
