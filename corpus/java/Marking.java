// release 11
import java.io.RandomAccessFile;
import java.lang.reflect.Field;
import java.nio.Buffer;
import java.nio.MappedByteBuffer;
import java.nio.channels.FileChannel;
import sun.misc.Unsafe;

/**
 * Calls a, b and c for ever, and keeps the name of the call under way in the file "mark", or "-".
 * All three are inlined, and slow divisions make samples fall both within and between them.
 */
public class Marking {
    static final Unsafe UNSAFE;
    static final MappedByteBuffer FILE;
    static final long MARK;
    static final int[] ZEROS = new int[8];
    static int sum;

    static {
        try {
            Field field = Unsafe.class.getDeclaredField("theUnsafe");
            field.setAccessible(true);
            UNSAFE = (Unsafe) field.get(null);
            FILE = new RandomAccessFile("mark", "rw").getChannel()
                .map(FileChannel.MapMode.READ_WRITE, 0, 1);
            MARK = UNSAFE.getLong(FILE,
                UNSAFE.objectFieldOffset(Buffer.class.getDeclaredField("address")));
        } catch (Exception e) {
            throw new AssertionError(e);
        }
    }

    static void mark(char name) { UNSAFE.putByteVolatile(null, MARK, (byte) name); }
    static void notInlined() { sum++; }

    static void a(int i) {
        if (ZEROS[i & 7] != 0) throw new AssertionError();
        sum += i / (ZEROS[0] + 3);
    }

    static void b(int i) {
        notInlined();
        sum += i / (ZEROS[1] + 5);
        notInlined();
    }

    static void c(int i) {
        for (long left = i & 3; left > 0; left -= 1 + ZEROS[2]) sum += i / (ZEROS[3] + 7);
    }

    static void round(int i) {
        mark('a');
        a(i);
        mark('-');
        sum ^= i / (ZEROS[4] + 9);
        mark('b');
        b(i);
        mark('-');
        sum += i / (ZEROS[5] + 11);
        mark('c');
        c(i);
        mark('-');
        sum += i % (ZEROS[6] + 13);
    }

    public static void main(String[] args) {
        for (int i = 0; i < 30000; i++) round(i);
        System.out.println("ready");
        for (int i = 0; ; i++) round(i);
    }
}
