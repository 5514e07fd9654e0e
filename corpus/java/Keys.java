import java.io.DataInputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Keeps a key in locals, registers, compiled code, a socket's buffer and the fields of a lock.
 *
 * <p>Usage: java -Dkey=FILE Keys LIBRARY [crash], with the library built from keys.c.
 */
public class Keys {
    private static final int REST = 1, CRASH = 2;
    private static final byte[] KEY = readKey();
    private static final long CONSTANT = word(9);
    private static volatile long sink;

    static final class Vault extends ReentrantLock {
        final long first = word(1), second = word(2);
    }

    private static native void hold(byte[] key, int manner);

    private static byte[] readKey() {
        try {
            return Files.readAllBytes(Paths.get(System.getProperty("key")));
        } catch (IOException e) {
            throw new IllegalStateException(e);
        }
    }

    private static long word(int index) {
        return ByteBuffer.wrap(KEY).order(ByteOrder.LITTLE_ENDIAN).getLong(8 * index);
    }

    private static void mix(int rounds, Object lock, Runnable then) {
        long a = word(0), b = word(1), c = word(2), d = word(3), e = word(4), f = word(5);
        synchronized (lock) {
            for (int i = 0; i < rounds; i++) {
                sink = ((((sink ^ a) * b ^ c) * d ^ e) * f) ^ CONSTANT;
            }
            then.run();
        }
        sink += a ^ b ^ c ^ d ^ e ^ f;
    }

    /** The JDK reads from a socket into a buffer on the stack, and a second read leaves it there. */
    private static void receive() {
        InetAddress loopback = InetAddress.getLoopbackAddress();
        try (ServerSocket server = new ServerSocket(0, 1, loopback);
                Socket client = new Socket(loopback, server.getLocalPort());
                Socket accepted = server.accept()) {
            client.getOutputStream().write(KEY);
            new DataInputStream(accepted.getInputStream()).readFully(new byte[2 * KEY.length]);
        } catch (IOException e) {
            throw new IllegalStateException(e);
        }
    }

    private static void start(String name, Runnable then) {
        new Thread(() -> mix(1, new Vault(), then), name).start();
    }

    /** C2 keeps the one live value in rbp, which the callee saves. */
    private static void carry(long value, Runnable then) {
        then.run();
        sink ^= value;
    }

    private static void startVirtual(Runnable body) {
        try {
            Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, body);
        } catch (ReflectiveOperationException e) {
            // This JDK has no virtual threads.
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        System.load(arguments[0]);
        Vault vault = new Vault();
        vault.lock();
        for (int i = 0; i < 20_000; i++) {
            mix(10, vault, () -> {});
        }
        start("parked", vault::lock);
        start("receiving", Keys::receive);
        start("native", () -> hold(KEY, REST));
        startVirtual(() -> {
            for (int i = 0; i < 30_000; i++) {
                carry(word(i % 8), () -> {});
                carry(word(i % 8), Thread::interrupted);
                carry(word(i % 8), Thread::currentThread);
            }
            carry(word(3), LockSupport::park);
        });
        start("running", () -> {
            while (true) {
                mix(1_000_000, vault, () -> {});
            }
        });
        Thread.sleep(300);
        System.out.println("ready");
        if (arguments.length > 1) {
            hold(KEY, CRASH);
        }
        LockSupport.park();
    }
}
