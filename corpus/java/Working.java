import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** Threads at rest with known variables. With the argument "jdbc", H2 must be on the class path. */
public class Working {
    static final class Order {
        final long id = 4711;
        final String customer = "Ann \"A\"";
        final TimeUnit unit = TimeUnit.DAYS;
        final List<String> lines = new ArrayList<>();
        final Double price = 9.5;
        final int[][] grid = new int[3][];
        Object note;
    }

    static final List<Thread> THREADS = new ArrayList<>();
    static volatile boolean trapped;
    static volatile Object kept;

    static void rest() {
        try {
            Thread.sleep(Long.MAX_VALUE);
        } catch (InterruptedException never) {
            throw new AssertionError(never);
        }
    }

    void kinds(String secret, long wide, Order order) {
        boolean flag = false;
        char letter = '\u00e9';
        short small = -2;
        float part = 1e10f;
        double tiny = 0.001;
        Long box = -1L << 40;
        Class<?> type = Order.class;
        Object nothing = null;
        String hostile = "a\n\u001b[2J<script>\u20ac";
        char[] many = new char[5000];
        Arrays.fill(many, 'x');
        String lengthy = new String(many);
        rest();
        kept = Arrays.asList(flag, nothing);
    }

    /** The branch that is not taken leaves the slot of `stale` unset, so no collector updates it. */
    static void stale(int size) {
        if (size > 0) {
            String stale = "left-behind-" + size;
            kept = stale.length();
        }
        rest();
    }

    /** Compiled code drops the first two before it meets the branch that it has never seen. */
    static int deoptimized(int dropped, String alsoDropped, int used) {
        int sum = dropped + alsoDropped.length();
        if (trapped)
            rest();
        return sum + used;
    }

    static void recurse(int depth) {
        if (depth > 0)
            recurse(depth - 1);
        rest();
    }

    static void work(String job) {
        rest();
    }

    static void start(Thread thread) {
        thread.start();
        THREADS.add(thread);
    }

    /** An update that waits for a row which another connection has locked, after `warmUp` others. */
    static void update(int warmUp) {
        String url = "jdbc:h2:mem:shop;LOCK_TIMEOUT=100000000";
        try (Connection other = DriverManager.getConnection(url); Connection own = DriverManager.getConnection(url)) {
            other.createStatement().execute("CREATE TABLE stock(id INT PRIMARY KEY, amount INT) AS VALUES (1, 0), (2, 0)");
            other.setAutoCommit(false);
            other.createStatement().execute("UPDATE stock SET amount = 1 WHERE id = 1");
            for (int left = warmUp; left >= 0; left--)
                sell(own, left > 0 ? 2 : 1);
        } catch (SQLException failure) {
            failure.printStackTrace();
            System.exit(1);
        }
    }

    static void sell(Connection connection, int id) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement("UPDATE stock SET amount = amount - 1 WHERE id = ?")) {
            statement.setInt(1, id);
            statement.executeUpdate();
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        String secret = new StringBuilder("drowssap-eht").reverse().toString();
        start(new Thread(() -> new Working().kinds(secret, Long.MIN_VALUE, new Order()), "kinds"));
        start(new Thread(() -> stale(1), "stale"));
        start(new Thread(() -> recurse(9), "recursion"));
        start(new Thread(() -> {
            for (int i = 0; i < 50_000; i++)
                deoptimized(i, "warm", i);
            trapped = true;
            deoptimized(11, "twelve", 13);
        }, "deoptimized"));
        for (String job : new String[] {"sweep", "paint", new String("sweep")})
            start(new Thread(() -> work(job), "job-" + THREADS.size()));
        if (arguments.length > 0)
            start(new Thread(() -> update(Integer.getInteger("warmUp", 0)), "jdbc"));
        for (Thread thread : THREADS)
            while (thread.getState() != Thread.State.TIMED_WAITING)
                Thread.sleep(5);
        System.gc();
        System.out.println("ready");
    }
}
