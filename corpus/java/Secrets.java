import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Plants a secret next to everything that a report reads: in and around threads, their names and
 * their locks. The secret is "HeAp" over and over, as Latin-1 and as UTF-16.
 */
public class Secrets {
    private static final long LATIN1 = 0x7041654870416548L, UTF16 = 0x0070004100650048L;
    private static final List<Object> neighbours = new ArrayList<>();

    static final class Vault extends ReentrantLock {
        long narrow = LATIN1, wide = UTF16;
        String text = secret();
    }

    static final class Teller extends Thread {
        long narrow = LATIN1, wide = UTF16;

        Teller(Runnable body, String name) {
            super(body, name);
        }
    }

    private static String secret() {
        char[] wide = new char[64];
        for (int i = 0; i < wide.length; i++) {
            wide[i] = (char) (LATIN1 >> 8 * (i % 4) & 0xff);
        }
        String text = new String(wide);
        neighbours.add(wide);
        neighbours.add(text.getBytes());
        return text;
    }

    private static void start(String role, Runnable body) throws InterruptedException {
        neighbours.add(secret());
        String name = new String(("teller-" + role).toCharArray());
        neighbours.add(secret());
        Thread thread = new Teller(body, name);
        neighbours.add(secret());
        thread.start();
        while (thread.getState() == Thread.State.RUNNABLE) {
            Thread.sleep(1);
        }
    }

    private static void rest(Object blocker) {
        while (true) {
            LockSupport.park(blocker);
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        Vault vault = new Vault();
        String password = secret();
        char[] letters = secret().toCharArray();
        start("owner", () -> {
            synchronized (password) {
                synchronized (letters) {
                    vault.lock();
                    rest(password);
                }
            }
        });
        start("blocked", () -> {
            synchronized (password) {
                rest(letters);
            }
        });
        start("parked \u03a9", vault::lock);
        System.out.println("ready");
        rest(vault);
    }
}
