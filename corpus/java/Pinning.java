// release 21
import java.net.*;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Hangs of virtual threads: a deadlock through a join, and then two carriers that are both pinned
 * while 51 threads queue. The lock that they wait for is free, but the thread that is next in line
 * for it has no carrier. A class initializer pins its thread in every JDK. With "initializer",
 * there is only a deadlock of a virtual thread and the initializer of a class that it needs. With
 * "sockets" there is no hang: threads queue for one carrier, which is mostly in a system call.
 */
public class Pinning {
    static final ReentrantLock lock = new ReentrantLock();

    static class First {
        static {
            lock.lock();
        }
    }

    static class Second {
        static {
            lock.lock();
        }
    }

    static class Settings {
        static {
            Thread.ofVirtual().name("user").start(Pinning::useSettings);
            // Long enough for the initializer to be compiled while it runs.
            for (long end = System.nanoTime() + 300_000_000; !lock.isLocked() || System.nanoTime() < end; )
                Thread.onSpinWait();
            System.out.println("ready");
            lock.lock();
        }

        static void use() {}
    }

    static void useSettings() {
        lock.lock();
        Settings.use();
    }

    static Thread settle(String name, Runnable task) throws InterruptedException {
        Thread thread = Thread.ofVirtual().name(name).start(task);
        while (thread.getState() != Thread.State.WAITING)
            Thread.sleep(2);
        return thread;
    }

    static void chat(Socket socket) {
        byte[] message = new byte[16384];
        try {
            for (;; Thread.yield()) {
                socket.getOutputStream().write(message);
                socket.getInputStream().readNBytes(message, 0, message.length);
            }
        } catch (java.io.IOException e) {
            throw new IllegalStateException(e);
        }
    }

    static void sockets() throws Exception {
        System.setProperty("jdk.virtualThreadScheduler.parallelism", "1");
        ServerSocket server = new ServerSocket(0, 0, InetAddress.getLoopbackAddress());
        for (int i = 0; i < 8; i++) {
            Socket client = new Socket(server.getInetAddress(), server.getLocalPort()), accepted = server.accept();
            Thread.ofVirtual().start(() -> chat(client));
            Thread.ofVirtual().start(() -> chat(accepted));
        }
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments.length > 0 && arguments[0].equals("sockets"))
            sockets();
        System.setProperty("jdk.virtualThreadScheduler.parallelism", "2");
        if (arguments.length > 0)
            Settings.use();
        ReentrantLock family = new ReentrantLock();
        settle("parent", () -> {
            family.lock();
            try {
                Thread.ofVirtual().name("child").start(family::lock).join();
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
        });
        while (!family.hasQueuedThreads())
            Thread.sleep(2);

        lock.lock();
        settle("next-in-line", lock::lock);
        settle("pinned-1", First::new);
        settle("pinned-2", Second::new);
        lock.unlock();
        for (int i = 1; i <= 50; i++)
            Thread.ofVirtual().name("request-" + i).start(() -> {});
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
