import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.util.LinkedList;
import java.util.concurrent.CountDownLatch;

/**
 * A heap in a known condition.
 *
 * <ul>
 *   <li>rest: 20 MiB are live, after some collections.
 *   <li>churn: threads allocate all the time, and keep nothing.
 *   <li>thrash: the same, in a heap that is all but full.
 *   <li>full: the heap has run out, and nothing runs.
 *   <li>recovered: it ran out once, and what filled it has been collected.
 *   <li>metaspace: there is no room for another class.
 * </ul>
 */
public class Memory {
    static final LinkedList<byte[]> live = new LinkedList<>();
    static final LinkedList<Object> loaders = new LinkedList<>();
    static final InvocationHandler HANDLER = (proxy, method, arguments) -> null;
    static final byte[] READY = "ready\n".getBytes();
    static volatile Object sink;

    static void handle(CountDownLatch go) {
        try {
            go.await();
        } catch (InterruptedException e) {
            return;
        }
        for (;;) {
            try {
                sink = new byte[20000];
            } catch (OutOfMemoryError e) {
                sink = null;
            }
        }
    }

    static void fill(int spare) {
        try {
            for (;;) live.add(new byte[1000]);
        } catch (OutOfMemoryError e) {
            for (int i = 0; i < spare; i++) live.poll();
        }
    }

    static void fillMetaspace() {
        try {
            for (;;) {
                ClassLoader loader = new ClassLoader() {};
                loaders.add(Proxy.newProxyInstance(loader, new Class<?>[] {Runnable.class}, HANDLER));
            }
        } catch (Error e) {
            sink = e;
        }
    }

    public static void main(String[] args) throws Exception {
        String scene = args[0];
        boolean full = scene.equals("thrash") || scene.equals("full");
        CountDownLatch go = new CountDownLatch(1);
        if (scene.equals("thrash") || scene.equals("churn"))
            for (int i = 0; i < 4; i++) new Thread(() -> handle(go), "handler-" + i).start();
        // What is called once the heap is full must have been linked before.
        System.out.write(READY, 0, 0);
        System.out.flush();
        Thread.sleep(1);
        new CountDownLatch(1).countDown();
        if (full) {
            fill(1000);
        } else if (scene.equals("metaspace")) {
            fillMetaspace();
        } else {
            if (scene.equals("recovered")) fill(0);
            live.clear();
            for (int i = 0; i < 20 << 10; i++) live.add(new byte[1000]);
            System.gc();
        }
        go.countDown();
        Thread.sleep(scene.equals("thrash") ? 1500 : 100);
        System.out.write(READY, 0, READY.length);
        System.out.flush();
        Thread.sleep(Long.MAX_VALUE);
    }
}
