import java.io.DataInputStream;
import java.io.InputStream;
import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/**
 * Its own agent. Threads rest in three versions of one class, the last from another source file,
 * and the JDK's classes that a report reads have been retransformed.
 */
public class Redefined {
    private static final String[] RETRANSFORMED = {
        "java.lang.Thread", "java.lang.String", "java.lang.VirtualThread",
        "java.util.concurrent.ConcurrentHashMap", "java.util.concurrent.locks.LockSupport",
        "jdk.internal.vm.ThreadContainers",
        "jdk.internal.vm.ThreadContainers$RootContainer$TrackingRootContainer",
    };

    private static final List<Thread> threads = new ArrayList<>();
    private static Instrumentation instrumentation;

    static final class Version1 {
        static void rest() {
            synchronized (Thread.currentThread()) {
                parkForever();
            }
        }
    }

    static final class Version2 {
        static void rest() {
            synchronized (new StringBuilder("second")) {
                parkForever();
            }
        }
    }

    static void parkForever() {
        while (true)
            LockSupport.park();
    }

    public static void premain(String options, Instrumentation given) {
        instrumentation = given;
    }

    static void settle(Thread thread) throws InterruptedException {
        threads.add(thread);
        while (thread.getState() != Thread.State.WAITING)
            Thread.sleep(1);
    }

    static void rest(String name) throws InterruptedException {
        Thread thread = new Thread(() -> Version1.rest(), name);
        thread.start();
        settle(thread);
    }

    /** The file's name has as many characters as the real one. */
    static void redefine(String sourceFile) throws Exception {
        InputStream input = Redefined.class.getResourceAsStream("Redefined$Version2.class");
        byte[] bytes = new byte[input.available()];
        new DataInputStream(input).readFully(bytes);
        String text = new String(bytes, StandardCharsets.ISO_8859_1)
                              .replace("Version2", "Version1")
                              .replace("Redefined.java", sourceFile);
        instrumentation.redefineClasses(
                new ClassDefinition(Version1.class, text.getBytes(StandardCharsets.ISO_8859_1)));
    }

    public static void main(String[] arguments) throws Exception {
        rest("first");
        redefine("Redefined.java");
        rest("second");
        redefine(arguments[0]);
        rest("third");
        try {
            Runnable task = Redefined::parkForever;
            Thread thread = (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class)
                                    .invoke(null, task);
            thread.setName("virtual");
            settle(thread);
        } catch (NoSuchMethodException e) {
            // Before JDK 21.
        }
        for (Class<?> loaded : instrumentation.getAllLoadedClasses())
            for (String name : RETRANSFORMED)
                if (loaded.getName().equals(name))
                    instrumentation.retransformClasses(loaded);
        System.out.println("ready");
        parkForever();
    }
}
