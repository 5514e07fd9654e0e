import java.io.IOException;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Proxy;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.ByteBuffer;
import java.nio.channels.Pipe;
import java.nio.channels.Selector;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;

/**
 * Threads that rest in every ordinary way, so that a report can be compared with the JVM's own dump.
 *
 * <p>Usage: Resting [N], where N more threads sleep about 55 frames deep. With -Xbatch, the threads
 * named after a compiler are sure to rest in its code. With -Dresting.library=FILE, built from
 * corpus/native/resting_jni.c, some rest in synchronized native methods.
 */
public class Resting {
    private static final long FOREVER = TimeUnit.DAYS.toMillis(365);
    private static final int C1_ROUNDS = 1_000, C2_ROUNDS = 20_000, OSR_ROUNDS = 150_000;

    private static final List<BooleanSupplier> unsettled = new ArrayList<>();
    private static final Ledger busyLedger = new Ledger();
    private static final ReentrantLock busyLock = new ReentrantLock();
    private static volatile int sink;
    private static volatile byte[] garbage;

    interface Body {
        void run() throws Throwable;
    }

    interface Step {
        void take(Pause pause) throws Throwable;
    }

    static final class Ledger {}

    /** Returns at once for some rounds, then parks: with no branch that would deoptimize. */
    static final class Pause {
        private final Thread[] toWake = {null, new Thread()};
        volatile int roundsLeft;

        int countDown() {
            return (--roundsLeft - 1) >>> 31;
        }

        void here() {
            LockSupport.unpark(toWake[countDown()]);
            LockSupport.park(this);
        }
    }

    /** Its fields must not be taken for those of Thread. */
    static final class Impostor extends Thread {
        final String name = "not the name";
        final long tid = -1;
        final int priority = 99;

        @Override
        public void run() {
            sleepForever();
        }
    }

    static class Shape {
        int sides() {
            return 3;
        }
    }

    /** Loading it invalidates the code that took Shape to have no subclass. */
    static final class Square extends Shape {
        @Override
        int sides() {
            return 4;
        }
    }

    static final class NeverReady {
        static {
            sleepForever();
        }
    }

    static final class Natives {
        synchronized native void holdThis(Object other, int stay);

        static synchronized native void holdClass(int stay);
    }

    static void sleepForever() {
        try {
            Thread.sleep(FOREVER);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    static Thread spawn(String name, Body body) {
        Thread thread = new Thread(() -> {
            try {
                body.run();
            } catch (Throwable e) {
                e.printStackTrace();
                System.exit(1);
            }
        }, name);
        // Leaves the heap sparse, so that the last collection has a reason to move the threads.
        if (thread.getId() < 100)
            garbage = new byte[128 * 1024];
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    static void await(BooleanSupplier condition) {
        while (!condition.getAsBoolean())
            LockSupport.parkNanos(2_000_000);
    }

    static void settle() {
        unsettled.forEach(Resting::await);
        unsettled.clear();
    }

    static Thread rest(String name, Thread.State state, Body body) {
        Thread thread = spawn(name, body);
        unsettled.add(() -> thread.getState() == state);
        return thread;
    }

    static void sleep(String name, Body body) {
        rest(name, Thread.State.TIMED_WAITING, body);
    }

    /** The thread stays runnable, in a native method whose name matches. */
    static BooleanSupplier inNative(Thread thread, String method) {
        return () -> {
            StackTraceElement[] stack = thread.getStackTrace();
            return stack.length > 0 && stack[0].isNativeMethod()
                    && stack[0].getMethodName().matches(method);
        };
    }

    static void restInNative(String name, String method, Body body) {
        unsettled.add(inNative(spawn(name, body), method));
    }

    static void restWhenHot(String name, int rounds, Thread.State state, Step step) {
        Pause pause = new Pause();
        pause.roundsLeft = rounds;
        Thread thread = spawn(name, () -> {
            pause.toWake[0] = Thread.currentThread();
            while (true)
                step.take(pause);
        });
        BooleanSupplier resting = state == Thread.State.RUNNABLE ? inNative(thread, "hold.*")
                                                                 : () -> thread.getState() == state;
        unsettled.add(() -> pause.roundsLeft <= 0 && resting.getAsBoolean());
    }

    static void parkWhenHot(String name, int rounds, Step step) {
        restWhenHot(name, rounds, Thread.State.WAITING, step);
    }

    static void waitOn(Object monitor, long millis) throws InterruptedException {
        synchronized (monitor) {
            while (true)
                monitor.wait(millis);
        }
    }

    static void enter(Object monitor) {
        synchronized (monitor) {
            sink++;
        }
    }

    static synchronized void holdClassAndMore() {
        synchronized (busyLedger) {
            synchronized (new int[0]) {
                busyLock.lock();
                sleepForever();
            }
        }
    }

    static void recurse(int depth) {
        if (depth == 0)
            sleepForever();
        else
            recurse(depth - 1);
    }

    static void gr\u00f6\u00dfe\u65e5\ud835\udc9c() {
        sleepForever();
    }

    static void startWaiters() {
        sleep("sleep", Resting::sleepForever);
        rest("wait", Thread.State.WAITING, () -> waitOn(new Object(), 0));
        sleep("timed-wait", () -> waitOn(new Ledger(), FOREVER));
        rest("park", Thread.State.WAITING, () -> {
            while (true)
                LockSupport.park();
        });
        sleep("timed-park", () -> new CountDownLatch(1).await(365, TimeUnit.DAYS));
        rest("queue", Thread.State.WAITING, () -> new LinkedBlockingQueue<>().take());

        Thread impostor = new Impostor();
        impostor.setName("subclass");
        impostor.setPriority(3);
        impostor.start();
        unsettled.add(() -> impostor.getState() == Thread.State.TIMED_WAITING);
        rest("join", Thread.State.WAITING, impostor::join);
    }

    static void startContenders() {
        Ledger signal = new Ledger();
        Thread notified = rest("re-lock", Thread.State.WAITING, () -> waitOn(signal, 0));
        sleep("owner", Resting::holdClassAndMore);
        sleep("initializer", () -> new NeverReady());
        settle();
        Thread latecomer = spawn("class-init", () -> Class.forName("Resting$NeverReady"));
        unsettled.add(inNative(latecomer, "forName0"));
        sleep("notifier", () -> {
            synchronized (signal) {
                signal.notify();
                sleepForever();
            }
        });
        unsettled.add(() -> notified.getState() == Thread.State.BLOCKED);
        rest("blocked", Thread.State.BLOCKED, () -> enter(busyLedger));
        rest("blocked-on-class", Thread.State.BLOCKED, Resting::holdClassAndMore);
        rest("reentrant-lock", Thread.State.WAITING, busyLock::lock);
    }

    static void startReaders() throws IOException {
        ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        Pipe pipe = Pipe.open();
        Selector selector = Selector.open();
        restInNative("accept", "(socketA|a)ccept", server::accept);
        restInNative("read", "read0|poll", () -> pipe.source().read(ByteBuffer.allocate(1)));
        restInNative("select", "(epollW|w)ait", selector::select);
    }

    static void startIndirectCallers() throws ReflectiveOperationException {
        MethodHandle handle = MethodHandles.lookup().findStatic(
                Resting.class, "recurse", MethodType.methodType(void.class, int.class));
        Runnable proxy = (Runnable) Proxy.newProxyInstance(
                Resting.class.getClassLoader(), new Class<?>[] {Runnable.class},
                (self, method, arguments) -> {
                    sleepForever();
                    return null;
                });
        sleep("lambda", () -> Stream.of(1).map(n -> n + 1).forEach(n -> sleepForever()));
        sleep("reflection", () -> Resting.class.getDeclaredMethod("sleepForever").invoke(null));
        sleep("method-handle", () -> MethodHandles.insertArguments(handle, 0, 1).invoke());
        sleep("proxy", proxy::run);
        sleep("recursion", () -> recurse(900));
        sleep("caf\u00e9", Resting::gr\u00f6\u00dfe\u65e5\ud835\udc9c);
        sleep("\u7dda\u7a0b \u043f\u043e\u0442\u043e\u043a \ud83e\uddf5", Resting::sleepForever);
        sleep("a name that is longer than the kernel's fifteen bytes", Resting::sleepForever);
    }

    static void inlinedTwice(Pause pause) {
        pause.here();
    }

    static void inlinedOnce(Object lock, Pause pause) {
        synchronized (lock) {
            inlinedTwice(pause);
        }
    }

    static void warm(Object lock, Pause pause) {
        synchronized (lock) {
            inlinedTwice(pause);
        }
    }

    static void hot(Object outer, Object inner, Pause pause) {
        synchronized (outer) {
            inlinedOnce(inner, pause);
        }
    }

    static void lockTwice(Object lock, Pause pause) {
        synchronized (lock) {
            synchronized (lock) {
                pause.here();
            }
        }
    }

    static void lockLocal(Pause pause) {
        synchronized (new Ledger()) {
            pause.here();
        }
    }

    static void lockConstant(Pause pause) {
        synchronized (Ledger.class) {
            pause.here();
        }
    }

    static void loop(Object lock, Pause pause) {
        synchronized (lock) {
            while (true)
                pause.here();
        }
    }

    static void countSides(Shape shape, Pause pause) {
        synchronized (shape) {
            sink += shape.sides();
            pause.here();
        }
    }

    static void enterOneOf(Object[] locks, Pause pause) {
        synchronized (locks[pause.countDown()]) {
            sink++;
        }
    }

    static void startCompiled() throws ReflectiveOperationException {
        Object[] locks = {new Ledger(), new Ledger(), new Object(), new Ledger(), new Ledger()};
        Object[] lastIsBusy = {new Ledger(), busyLedger};
        Shape shape = new Shape();
        parkWhenHot("c1", C1_ROUNDS, pause -> warm(locks[0], pause));
        parkWhenHot("c2", C2_ROUNDS, pause -> hot(locks[1], locks[2], pause));
        parkWhenHot("c2-nested-lock", C2_ROUNDS, pause -> lockTwice(locks[3], pause));
        parkWhenHot("c2-local-lock", C2_ROUNDS, Resting::lockLocal);
        parkWhenHot("c2-constant-lock", C2_ROUNDS, Resting::lockConstant);
        parkWhenHot("osr", OSR_ROUNDS, pause -> loop(locks[4], pause));
        parkWhenHot("deoptimized", C2_ROUNDS, pause -> countSides(shape, pause));
        restWhenHot("c2-blocked", C2_ROUNDS, Thread.State.BLOCKED,
                pause -> enterOneOf(lastIsBusy, pause));
        settle();
        Class.forName("Resting$Square").getDeclaredConstructor().newInstance();
    }

    static void startNatives(String library) {
        System.load(library);
        Natives cold = new Natives(), hot = new Natives();
        restInNative("native-interpreted", "holdThis", () -> cold.holdThis(null, 1));
        settle();
        restWhenHot("native-wrapper", C2_ROUNDS, Thread.State.RUNNABLE,
                pause -> hot.holdThis(pause, pause.countDown()));
        restWhenHot("native-static", C2_ROUNDS, Thread.State.RUNNABLE,
                pause -> Natives.holdClass(pause.countDown()));
        settle();
        rest("native-blocked", Thread.State.BLOCKED, () -> hot.holdThis(null, 1));
    }

    public static void main(String[] arguments) throws Exception {
        startWaiters();
        startContenders();
        startReaders();
        startIndirectCallers();
        startCompiled();
        if (System.getProperty("resting.library") != null)
            startNatives(System.getProperty("resting.library"));
        for (int i = arguments.length > 0 ? Integer.parseInt(arguments[0]) : 0; i > 0; i--)
            sleep("worker-" + i, () -> recurse(47));
        settle();

        // Moves the objects, and under ZGC leaves the references to them stale.
        System.gc();
        Thread main = Thread.currentThread();
        spawn("announcer", () -> {
            await(() -> main.getState() == Thread.State.TIMED_WAITING && othersIdle());
            System.out.println("ready");
        });
        sleepForever();
    }

    /** A collection gives work to the JDK's threads that deal with references. */
    static boolean othersIdle() {
        return Thread.getAllStackTraces().entrySet().stream().allMatch(thread ->
                !thread.getKey().getName().matches("Finalizer|Common-Cleaner|Reference Handler")
                        || thread.getValue().length > 0 && thread.getValue()[0].getMethodName()
                                .matches("wait.*|park"));
    }
}
