import java.io.BufferedReader;
import java.io.DataInputStream;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.lang.ref.SoftReference;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;

/**
 * Leaking COUNT KIND...: plants that many objects in each of the named ways, and rests. For each
 * line of its input it adds as many again to the map.
 */
public class Leaking {
    static class Order {
        final String note;
        final long[] amounts = new long[6];

        Order(int number) {
            note = "secret-note-" + number;
        }
    }

    static class Session {
        final byte[] state = new byte[200];
    }

    static class Event {
        final byte[] body = new byte[200];
    }

    static class Cached {
        final byte[] page = new byte[200];
    }

    static class Pinned {
        final byte[] buffer = new byte[200];
    }

    static class Shared {
        final byte[] row = new byte[200];
    }

    static class Link {
        Link next;
    }

    static class Knot {
        Knot north, east, south, west;
    }

    public static class Plugin {
        static final byte[] TABLE = new byte[200_000];
    }

    static class Redeployer extends ClassLoader {
        Object deploy(String name) throws Exception {
            try (InputStream in = Leaking.class.getResourceAsStream(name + ".class")) {
                byte[] bytes = new byte[in.available()];
                new DataInputStream(in).readFully(bytes);
                return defineClass(name, bytes, 0, bytes.length).getConstructor().newInstance();
            }
        }
    }

    /** A server's record of an application that is in use. */
    static class Tenant {
        final Redeployer loader = new Redeployer();
        final Object plugin = loader.deploy("Leaking$Plugin");

        Tenant() throws Exception {}
    }

    static class Registry {
        final Map<String, Order> orders = new HashMap<>();
    }

    static class Indexes {
        static final List<Shared> BY_AGE = new ArrayList<>();
        static final List<Shared> BY_NAME = new ArrayList<>();
    }

    static final Registry REGISTRY = new Registry();
    static final List<Object> LISTENERS = new ArrayList<>();
    static final List<Object> EVENTS = new LinkedList<>();
    static final List<Object> CACHE = new ArrayList<>();
    static final List<Tenant> TENANTS = new ArrayList<>();
    static final ThreadLocal<List<Event>> HISTORY = ThreadLocal.withInitial(ArrayList::new);
    static Link chain;
    static Link[] links;
    static Knot web;
    static volatile Object sink;
    static volatile boolean isSpinning;

    static native void pin(Object object);

    static void addOrders(int count) {
        for (int i = REGISTRY.orders.size(), end = i + count; i < end; i++) {
            REGISTRY.orders.put("secret-key-" + i, new Order(i));
        }
    }

    static void collectSessions(int count, CountDownLatch done) {
        List<Session> sessions = new ArrayList<>();
        for (int i = 0; i < count; i++) {
            sessions.add(new Session());
        }
        done.countDown();
        while (sessions != sink) {
            LockSupport.park();
        }
    }

    /** Its frame never stands at a call, so the JVM has no record of what it holds. */
    static void spinOverSessions(int count) {
        Session[] sessions = new Session[count];
        for (int i = 0; i < count; i++) {
            sessions[i] = new Session();
        }
        while (sessions != sink) {
            isSpinning = true;
        }
    }

    static class Ticker {
        void tick() {
            LockSupport.park();
        }
    }

    /** To load this class deoptimizes the code that has inlined the method above. */
    static class OtherTicker extends Ticker {
        @Override
        void tick() {}
    }

    static void tickOver(Object[] items, Ticker ticker) {
        while (items != sink) {
            ticker.tick();
        }
    }

    static void remember(int count) {
        for (int i = 0; i < count; i++) {
            HISTORY.get().add(new Event());
        }
    }

    static void link(int count, boolean indexed) {
        links = new Link[indexed ? count : 0];
        for (int i = 0; i < count; i++) {
            Link link = new Link();
            link.next = chain;
            chain = link;
            if (indexed) {
                links[i] = link;
            }
        }
    }

    /** Each knot leads to the next, and to three others anywhere. */
    static void weave(int count) {
        Knot[] knots = new Knot[count];
        java.util.Arrays.setAll(knots, i -> new Knot());
        java.util.SplittableRandom random = new java.util.SplittableRandom(1);
        for (int i = 0; i < count; i++) {
            knots[i].north = knots[random.nextInt(count)];
            knots[i].east = knots[random.nextInt(count)];
            knots[i].south = knots[random.nextInt(count)];
            knots[i].west = knots[(i + 1) % count];
        }
        web = knots[0];
    }

    static void addOne(String kind) {
        if (kind.equals("list")) {
            EVENTS.add(new Event());
        } else if (kind.equals("soft")) {
            CACHE.add(new SoftReference<>(new Cached()));
        } else if (kind.equals("shared")) {
            Shared shared = new Shared();
            Indexes.BY_AGE.add(shared);
            Indexes.BY_NAME.add(shared);
        } else {
            throw new IllegalArgumentException(kind);
        }
    }

    static void plant(String kind, int count) throws Exception {
        if (kind.equals("map")) {
            addOrders(count);
        } else if (kind.equals("frame")) {
            CountDownLatch done = new CountDownLatch(1);
            new Thread(() -> collectSessions(count, done), "collector").start();
            done.await();
        } else if (kind.equals("running")) {
            new Thread(() -> spinOverSessions(count), "spinner").start();
            while (!isSpinning) {
                Thread.yield();
            }
        } else if (kind.equals("deoptimized")) {
            Thread thread = new Thread(() -> tickOver(new Pinned[count], new Ticker()));
            thread.start();
            while (thread.getState() != Thread.State.WAITING) {
                Thread.yield();
            }
            Class.forName("Leaking$OtherTicker");
        } else if (kind.equals("virtual")) {
            CountDownLatch done = new CountDownLatch(1);
            Runnable task = () -> collectSessions(count, done);
            Thread thread = (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task);
            thread.setName("importer");
            done.await();
            while (thread.getState() != Thread.State.WAITING) {
                Thread.yield();
            }
        } else if (kind.equals("locals")) {
            ExecutorService pool = Executors.newFixedThreadPool(20);
            for (int i = 0; i < 20; i++) {
                pool.submit(() -> remember(count / 20)).get();
            }
        } else if (kind.equals("tenants")) {
            for (int i = 0; i < 12; i++) {
                TENANTS.add(new Tenant());
            }
        } else if (kind.equals("redeployed")) {
            for (int i = 0; i < 3; i++) {
                LISTENERS.add(new Tenant().plugin);
            }
        } else if (kind.equals("jni")) {
            System.load(System.getProperty("library"));
            Pinned[] pinned = new Pinned[count];
            java.util.Arrays.setAll(pinned, i -> new Pinned());
            pin(pinned);
        } else if (kind.equals("loaders")) {
            for (int i = 0; i < 40; i++) {
                LISTENERS.add(new Redeployer().deploy("Leaking$Plugin"));
            }
        } else if (kind.equals("web")) {
            weave(count);
        } else if (kind.equals("chain") || kind.equals("indexed")) {
            link(count, kind.equals("indexed"));
        } else {
            for (int i = 0; i < count; i++) {
                addOne(kind);
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        int count = Integer.parseInt(arguments[0]);
        for (int i = 1; i < arguments.length; i++) {
            plant(arguments[i], count);
        }
        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        while (input.readLine() != null) {
            addOrders(count);
            System.out.println("grown");
        }
        Thread.sleep(Long.MAX_VALUE);
    }
}
