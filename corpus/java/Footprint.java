import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.FileInputStream;
import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.CountDownLatch;

/**
 * Grows by known amounts of each kind of memory. The first argument is the JNI library, and each
 * other names a step. A step waits for a file of its name, and prints "grew NAME BYTES".
 */
public class Footprint {
    static final int MIB = 1 << 20;
    static final List<Object> kept = new ArrayList<>();

    /** Mallocs and fills that many blocks. It frees them again, but for every `keep`th. */
    static native void allocate(int count, int size, int keep);

    /** Maps and fills anonymous memory. */
    static native void map(int size);

    /** Writes to that much of the caller's stack. */
    static native void touchStack(int size);

    public static class Copied {
        static int sum(int[] values) {
            int total = 0;
            for (int value : values) total += value;
            return total;
        }
    }

    static class Copier extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    static long committedMetaspace() {
        for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans())
            if (pool.getName().equals("Metaspace")) return pool.getUsage().getCommitted();
        throw new IllegalStateException();
    }

    static long classes(int count) throws Exception {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (InputStream in = Footprint.class.getResourceAsStream("Footprint$Copied.class")) {
            for (int next; (next = in.read()) >= 0; ) bytes.write(next);
        }
        long before = committedMetaspace();
        for (int i = 0; i < count; i++) kept.add(new Copier().define(bytes.toByteArray()));
        return committedMetaspace() - before;
    }

    static long threads(int count, int size) throws Exception {
        CountDownLatch touched = new CountDownLatch(count);
        for (int i = 0; i < count; i++)
            new Thread(() -> {
                touchStack(size);
                touched.countDown();
                while (true) java.util.concurrent.locks.LockSupport.park();
            }).start();
        touched.await();
        return (long) count * size;
    }

    /** One listener, 3 connections with both their ends, and 120 that the other end has closed. */
    static void descriptors() throws Exception {
        ServerSocket server = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
        kept.add(server);
        for (int i = 0; i < 123; i++) {
            Socket client = new Socket(server.getInetAddress(), server.getLocalPort());
            Socket served = server.accept();
            kept.add(client);
            if (i < 3) {
                kept.add(served);
            } else {
                served.close();
                client.getInputStream().read();
            }
        }
        kept.add(new DatagramSocket(0, InetAddress.getLoopbackAddress()));
        File file = File.createTempFile("gone", null, new File("."));
        kept.add(new FileInputStream(file));
        file.delete();
    }

    static long grow(String step) throws Exception {
        switch (step) {
            case "direct-buffers":
                for (int i = 0; i < 64; i++) kept.add(ByteBuffer.allocateDirect(MIB));
                for (int i = 0; i < 2048; i++) kept.add(ByteBuffer.allocateDirect(8192));
                return 80 * MIB;
            case "stacks":
                return threads(100, 768 << 10);
            case "metaspace":
                return classes(10_000);
            case "malloc":
                allocate(20_000, 4000, 1);
                allocate(4, 4 * MIB, 1);
                return 20_000 * 4000 + 16 * MIB;
            case "arena-chunks":
                allocate(3000, 32_744, 1);
                return 3000 * 32_744;
            case "malloc-free":
                allocate(10_000, 10_000, 100);
                return 9_900 * 10_000;
            case "small-free":
                allocate(500_000, 88, 1000);
                return 499_500 * 96;
            case "other":
                map(96 * MIB);
                return 96 * MIB;
            case "descriptors":
                descriptors();
                return 0;
            default:
                throw new IllegalArgumentException(step);
        }
    }

    /** Beside plain ones: a long one, keys with equal hashes, a default, and what is no string. */
    static void setProperties() {
        Properties defaults = new Properties();
        defaults.setProperty("only.default", "inherited");
        defaults.setProperty("late", "overridden");
        Properties all = new Properties(defaults);
        all.putAll(System.getProperties());
        all.setProperty("late", "set by the program: \u00e9\u4e16");
        all.setProperty("long", new String(new char[10_000]).replace('\0', 'x'));
        for (int i = 0; i < 16; i++)
            all.setProperty(
                    Integer.toBinaryString(16 + i).replace("0", "Aa").replace("1", "BB"), "" + i);
        all.put("no.string", 7);
        System.setProperties(all);
    }

    public static void main(String[] arguments) throws Exception {
        System.load(arguments[0]);
        committedMetaspace();
        java.util.TimeZone.getDefault(); // It sets a property, and jcmd would call it.
        setProperties();
        System.gc();
        System.out.println("ready");
        for (int i = 1; i < arguments.length; i++) {
            while (!Files.exists(Paths.get(arguments[i]))) Thread.sleep(10);
            long bytes = grow(arguments[i]);
            System.out.println("grew " + arguments[i] + " " + bytes);
        }
        new CountDownLatch(1).await();
    }
}
