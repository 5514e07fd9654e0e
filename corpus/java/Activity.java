import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;

/**
 * Threads whose use of the CPU and of sockets is known. Each argument adds a scene. Files in the
 * current folder steer it: "spin" sets the spinner off, and "change" ends one thread and starts
 * another.
 */
public class Activity {
    interface Body {
        void run() throws Exception;
    }

    /** Not 127.0.0.1, so that a search for the address finds nothing else. */
    static final byte[] HOST = {127, 83, 61, 29};

    static final List<Object> kept = new ArrayList<>();
    static volatile Object sink;
    static volatile long total;

    static Runnable loudly(Body body) {
        return () -> {
            try {
                body.run();
            } catch (Exception e) {
                e.printStackTrace();
            }
        };
    }

    static void start(String name, Body body) {
        new Thread(loudly(body), name).start();
    }

    static void awaitFile(String name) throws Exception {
        while (!Files.exists(Paths.get(name))) Thread.sleep(20);
    }

    static ServerSocket listen(String name, int backlog) throws Exception {
        ServerSocket server = new ServerSocket(0, backlog, InetAddress.getByAddress(HOST));
        kept.add(server);
        System.out.println(name + " " + server.getLocalPort());
        return server;
    }

    static Socket connect(ServerSocket server) throws Exception {
        Socket socket = new Socket(server.getInetAddress(), server.getLocalPort());
        kept.add(socket);
        return socket;
    }

    static void ask(Socket socket) throws Exception {
        socket.getOutputStream().write('?');
        socket.getInputStream().read();
    }

    static void flood(Socket socket) throws Exception {
        for (byte[] block = new byte[1 << 16]; ; ) socket.getOutputStream().write(block);
    }

    /** The kernel completes connections to a port whose owner never accepts them. */
    static void silentPeers() throws Exception {
        ServerSocket mute = listen("mute", 50);
        Socket plain = connect(mute), timed = connect(mute), full = connect(mute);
        timed.setSoTimeout(3_600_000);
        start("reader", () -> ask(plain));
        start("timed-reader", () -> ask(timed));
        start("writer", () -> flood(full));

        ServerSocket crowded = listen("crowded", 1);
        connect(crowded);
        connect(crowded);
        InetSocketAddress address = (InetSocketAddress) crowded.getLocalSocketAddress();
        start("connector", () -> new Socket().connect(address));
        start("timed-connector", () -> new Socket().connect(address, 3_600_000));
    }

    static void virtualThreads() throws Exception {
        ServerSocket mute = listen("virtual", 50);
        Socket plain = connect(mute), full = connect(mute);
        Body[] bodies = {() -> ask(plain), () -> flood(full)};
        String[] names = {"virtual-reader", "virtual-writer"};
        for (int i = 0; i < bodies.length; i++) {
            Object started =
                    Thread.class
                            .getMethod("startVirtualThread", Runnable.class)
                            .invoke(null, loudly(bodies[i]));
            ((Thread) started).setName(names[i]);
        }
    }

    /** Both ends of a connection rest after one exchange, beside an acceptor and a selector. */
    static void idleConnections() throws Exception {
        ServerSocket server = listen("idle", 50);
        Socket client = connect(server), served = server.accept();
        client.getOutputStream().write('?');
        served.getInputStream().read();
        served.getOutputStream().write('!');
        client.getInputStream().read();
        start("keep-alive", () -> served.getInputStream().read());
        start("subscriber", () -> client.getInputStream().read());
        start("acceptor", server::accept);
        start("selector", () -> java.nio.channels.Selector.open().select());
    }

    static void compute(long nanoseconds) {
        for (long end = System.nanoTime() + nanoseconds; System.nanoTime() < end; ) total++;
    }

    /** Clients that keep a server as busy as they can, with requests of a few milliseconds. */
    static void load() throws Exception {
        ServerSocket server = listen("load", 50);
        for (int i = 0; i < 2; i++) {
            Socket client = connect(server), served = server.accept();
            start("client-" + i, () -> {
                while (true) ask(client);
            });
            start("worker-" + i, () -> {
                InputStream in = served.getInputStream();
                for (OutputStream out = served.getOutputStream(); in.read() > 0; out.write('!'))
                    compute(3_000_000);
            });
        }
    }

    /** It allocates, so that collections keep putting it to sleep. */
    static void spin() {
        for (int turn = 0; ; turn++) sink = turn % 16 == 0 ? new byte[16] : null;
    }

    static void progress() throws Exception {
        Object lock = new Object();
        CountDownLatch held = new CountDownLatch(1);
        start("holder", () -> {
            synchronized (lock) {
                held.countDown();
                new CountDownLatch(1).await();
            }
        });
        held.await();
        start("blocked", () -> {
            synchronized (lock) {
                total++;
            }
        });
        start("ticker", () -> {
            for (; ; Thread.sleep(10)) compute(1_000_000);
        });
        BlockingQueue<Object> jobs = new LinkedBlockingQueue<>();
        start("consumer", jobs::take);
        start("leaver", () -> {
            awaitFile("change");
            start("newcomer", jobs::take);
        });
        ExecutorService spare = Executors.newFixedThreadPool(1, job -> new Thread(job, "spare-1"));
        spare.submit(() -> {}).get();
        ExecutorService jammed = Executors.newFixedThreadPool(1, job -> new Thread(job, "jammed-1"));
        start("producer", () -> {
            for (; ; Thread.sleep(10)) jammed.execute(loudly(() -> new CountDownLatch(1).await()));
        });
    }

    public static void main(String[] arguments) throws Exception {
        List<String> scenes = Arrays.asList(arguments);
        if (scenes.contains("silent")) silentPeers();
        if (scenes.contains("virtual")) virtualThreads();
        if (scenes.contains("idle")) idleConnections();
        if (scenes.contains("load")) load();
        if (scenes.contains("progress")) progress();
        start("spinner", () -> {
            awaitFile("spin");
            spin();
        });
        System.out.println("ready");
    }
}
