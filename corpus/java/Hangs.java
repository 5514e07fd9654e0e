import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.*;
import javax.sql.DataSource;

/**
 * Hangs that are no cycle of plain locks, and waits that only look like them. Usage: Hangs LIBRARY
 * SCENE..., with the library built from waits_jni.c. Each scene is a method below, and its threads'
 * names begin with its own.
 */
public class Hangs {
    static native void joinUnderMutex();

    static native void holdCritical(byte[] array);

    interface Step {
        void run() throws Exception;
    }

    static Thread start(String name, Step step) {
        Thread thread = new Thread(() -> {
            try {
                step.run();
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        }, name);
        thread.start();
        return thread;
    }

    /** Returns once the thread has been seen not to run, several times in a row. */
    static Thread settle(String name, Step step) throws Exception {
        Thread thread = start(name, step);
        for (int still = 0; still < 3; Thread.sleep(2))
            still = thread.getState() == Thread.State.RUNNABLE ? 0 : still + 1;
        return thread;
    }

    static void crowd(String name, Step step) throws Exception {
        for (int i = 1; i <= 4; i++)
            settle(name + "-" + i, step);
    }

    static void rest() throws InterruptedException {
        Thread.sleep(Long.MAX_VALUE);
    }

    static void holding(Object monitor, Step step) throws Exception {
        synchronized (monitor) {
            step.run();
        }
    }

    /** The factory wraps each worker, as those of many libraries do. */
    static ExecutorService pool(String name, int size, BlockingQueue<Runnable> queue) {
        AtomicInteger count = new AtomicInteger();
        return new ThreadPoolExecutor(size, size, 0, TimeUnit.SECONDS, queue,
            worker -> new Thread(() -> worker.run(), name + "-" + count.incrementAndGet()));
    }

    static ExecutorService pool(String name, int size) {
        return pool(name, size, new LinkedBlockingQueue<>());
    }

    /** Gives each of the pool's workers the step, which they begin together. */
    static void occupy(Executor pool, int size, Step step) throws Exception {
        CountDownLatch started = new CountDownLatch(size);
        for (int i = 0; i < size; i++)
            pool.execute(new FutureTask<>(() -> {
                started.countDown();
                started.await();
                step.run();
                return null;
            }));
        started.await();
    }

    // Deadlocks

    static void join() {
        StringBuffer monitor = new StringBuffer();
        start("join-parent", () -> holding(monitor, () -> start("join-child", monitor::length).join()));
    }

    static void future() {
        StringBuffer monitor = new StringBuffer();
        start("future-getter", () -> holding(monitor, () -> pool("future", 1).submit(monitor::length).get()));
    }

    static void upgrade() throws Exception {
        ReadWriteLock lock = new ReentrantReadWriteLock();
        settle("upgrade", () -> {
            lock.readLock().lock();
            lock.writeLock().lock();
        });
    }

    /** The reader in the cycle is not the first, which is the only one that the lock names. */
    static void readers() throws Exception {
        ReentrantReadWriteLock lock = new ReentrantReadWriteLock();
        StringBuffer monitor = new StringBuffer();
        settle("readers-first", () -> {
            lock.readLock().lock();
            rest();
        });
        settle("readers-second", () -> {
            lock.readLock().lock();
            while (!lock.hasQueuedThreads())
                Thread.sleep(2);
            monitor.length();
        });
        start("readers-writer", () -> holding(monitor, lock.writeLock()::lock));
    }

    static void behind() throws Exception {
        ReentrantReadWriteLock lock = new ReentrantReadWriteLock();
        StringBuffer monitor = new StringBuffer();
        settle("behind-holder", () -> {
            lock.readLock().lock();
            while (lock.getQueueLength() < 2)
                Thread.sleep(2);
            monitor.length();
        });
        settle("behind-writer", lock.writeLock()::lock);
        start("behind-reader", () -> holding(monitor, lock.readLock()::lock));
    }

    /** The consumer's timeout is no way out, since it needs the lock back. */
    static void condition(String name, boolean signalled) throws Exception {
        Lock lock = new ReentrantLock();
        Condition ready = lock.newCondition();
        StringBuffer monitor = new StringBuffer();
        settle(name + "-consumer", () -> holding(monitor, () -> {
            lock.lock();
            ready.await(1, TimeUnit.DAYS);
        }));
        start(name + "-producer", () -> {
            lock.lock();
            if (signalled)
                ready.signal();
            monitor.length();
        });
    }

    static void signalled() throws Exception {
        condition("signalled", true);
    }

    static void unsignalled() throws Exception {
        condition("unsignalled", false);
    }

    static void nested() throws Exception {
        StringBuffer outer = new StringBuffer(), inner = new StringBuffer();
        settle("nested-waiter", () -> holding(outer, () -> holding(inner, inner::wait)));
        start("nested-notifier", () -> holding(inner, outer::length));
    }

    static void pthread() {
        start("pthread-parent", Hangs::joinUnderMutex);
    }

    static void hook() throws Exception {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.exit(1), "hook"));
        settle("hook-exiter", () -> System.exit(0));
    }

    /** The same cycles, each of which a timeout will break. */
    static void timed() throws Exception {
        StringBuffer first = new StringBuffer(), second = new StringBuffer();
        settle("timed-parent", () -> holding(first, () -> start("timed-child", first::length).join(1L << 40)));
        settle("timed-getter", () -> holding(second, () ->
            pool("timed", 1).submit(second::length).get(1, TimeUnit.DAYS)));
        ReadWriteLock lock = new ReentrantReadWriteLock();
        settle("timed-upgrade", () -> {
            lock.readLock().lock();
            lock.writeLock().tryLock(1, TimeUnit.DAYS);
        });
    }

    // Contention

    static void slowReader() throws Exception {
        ReadWriteLock lock = new ReentrantReadWriteLock();
        settle("slowReader", () -> {
            lock.readLock().lock();
            rest();
        });
        settle("slowReader-writer", lock.writeLock()::lock);
        crowd("slowReader", lock.readLock()::lock);
    }

    static void ownerless() throws Exception {
        crowd("semaphore", new Semaphore(0)::acquire);
        crowd("latch", new CountDownLatch(1)::await);
        crowd("promise", new CompletableFuture<Object>()::join);
        crowd("other-promise", new CompletableFuture<Object>()::get);
        StampedLock lock = new StampedLock();
        lock.readLock();
        crowd("stamped", lock::writeLock);
        BlockingQueue<Object> connections = new ArrayBlockingQueue<>(1);
        crowd("home-made", () -> borrow(connections));
    }

    static Object borrow(BlockingQueue<Object> connections) throws InterruptedException {
        return connections.take();
    }

    static Step exhaust(String type, String urlSetter, String sizeSetter) throws Exception {
        DataSource source = (DataSource) Class.forName(type).getConstructor().newInstance();
        source.getClass().getMethod("setDriverClassName", String.class).invoke(source, "org.h2.Driver");
        source.getClass().getMethod(urlSetter, String.class).invoke(source, "jdbc:h2:mem:shop");
        source.getClass().getMethod(sizeSetter, int.class).invoke(source, 1);
        source.getConnection();
        return () -> {
            for (;;)
                try {
                    source.getConnection();
                } catch (java.sql.SQLException timeout) {
                    continue;
                }
        };
    }

    static void connections() throws Exception {
        String hikari = "com.zaxxer.hikari.HikariDataSource", dbcp = "org.apache.commons.dbcp2.BasicDataSource";
        crowd("hikari", exhaust(hikari, "setJdbcUrl", "setMaximumPoolSize"));
        crowd("dbcp", exhaust(dbcp, "setUrl", "setMaxTotal"));
        crowd("tomcat", exhaust("org.apache.tomcat.jdbc.pool.DataSource", "setUrl", "setMaxActive"));
        settle("alone-timed", exhaust(hikari, "setJdbcUrl", "setMaximumPoolSize"));
        settle("alone-for-ever", exhaust(dbcp, "setUrl", "setMaxTotal"));
    }

    /** Idle workers, and a pool that is busy with one worker left for the tasks that others await. */
    static void idle() throws Exception {
        occupy(pool("idle", 4), 4, () -> {});
        occupy(Executors.newScheduledThreadPool(4), 4, () -> {});
        occupy(new ForkJoinPool(4), 4, () -> {});
        BlockingQueue<Runnable> jobs = new LinkedBlockingQueue<>();
        crowd("idle-consumer", () -> jobs.take().run());
        ExecutorService busy = pool("idle-busy", 3);
        occupy(busy, 1, Hangs::rest);
        occupy(busy, 2, () -> busy.submit(() -> {}).get());
    }

    // Starvation

    static void runIn(Executor pool) throws Exception {
        FutureTask<Object> task = new FutureTask<>(() -> null);
        pool.execute(task);
        task.get();
    }

    static void starved() throws Exception {
        ExecutorService tasks = pool("tasks", 3);
        occupy(tasks, 3, () -> tasks.submit(() -> {}).get());
        settle("tasks-client", () -> tasks.submit(() -> {}).get());

        ExecutorService stages = pool("stages", 3, new ArrayBlockingQueue<>(10));
        occupy(stages, 3, () -> CompletableFuture.allOf(new CompletableFuture<Object>(),
            CompletableFuture.supplyAsync(() -> 1, stages).thenApply(one -> 2)).join());

        ExecutorService forks = pool("forks", 2);
        occupy(forks, 2, () -> {
            ForkJoinTask<?> task = ForkJoinTask.adapt(() -> {});
            forks.execute((Runnable) task);
            task.join();
        });

        ForkJoinPool stealing = new ForkJoinPool(2);
        occupy(stealing, 2, () -> runIn(stealing));

        ExecutorService left = pool("left", 1), right = pool("right", 1);
        CyclicBarrier both = new CyclicBarrier(2);
        occupy(left, 1, () -> {
            both.await();
            runIn(right);
        });
        occupy(right, 1, () -> {
            both.await();
            runIn(left);
        });
    }

    static void backlog() throws Exception {
        ExecutorService pool = pool("backlog", 2);
        CountDownLatch filled = new CountDownLatch(1);
        occupy(pool, 2, () -> {
            filled.await();
            runIn(pool);
        });
        for (int i = 0; i < 100_000; i++)
            pool.execute(() -> {});
        filled.countDown();
    }

    static void servers() throws Exception {
        Class<?> type = Class.forName("org.eclipse.jetty.util.thread.QueuedThreadPool");
        Executor jetty = (Executor) type.getConstructor(int.class, int.class).newInstance(3, 3);
        type.getMethod("setReservedThreads", int.class).invoke(jetty, 0);
        type.getMethod("start").invoke(jetty);
        occupy(jetty, 3, () -> runIn(jetty));

        type = Class.forName("org.apache.catalina.core.StandardThreadExecutor");
        Executor tomcat = (Executor) type.getConstructor().newInstance();
        type.getMethod("setMinSpareThreads", int.class).invoke(tomcat, 3);
        type.getMethod("setMaxThreads", int.class).invoke(tomcat, 3);
        type.getMethod("start").invoke(tomcat);
        occupy(tomcat, 3, () -> runIn(tomcat));
    }

    static volatile Object garbage;

    static void critical() throws Exception {
        Thread holder = start("critical", () -> holdCritical(new byte[100]));
        while (holder.getStackTrace().length == 0 || !holder.getStackTrace()[0].isNativeMethod())
            Thread.sleep(2);
        for (int i = 1; i <= 3; i++)
            start("critical-allocator-" + i, () -> {
                Thread.sleep(300);
                for (;;)
                    garbage = new byte[50_000];
            });
    }

    // Exits

    static void forgotten() throws Exception {
        occupy(Executors.newFixedThreadPool(2), 2, () -> {});
    }

    /** With `forgotten`, a healthy program: a timer or a daemon's selector will give it work. */
    static void timer() throws Exception {
        settle("timer", Hangs::rest);
    }

    static void selector() throws Exception {
        java.nio.channels.Selector selector = java.nio.channels.Selector.open();
        ForkJoinPool.commonPool().submit(() -> selector.select());
    }

    static void slowHook() throws Exception {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            for (;;)
                LockSupport.park();
        }, "slowHook"));
    }

    public static void main(String[] arguments) throws Exception {
        Thread.currentThread().setUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        System.load(arguments[0]);
        for (int i = 1; i < arguments.length; i++)
            Hangs.class.getDeclaredMethod(arguments[i]).invoke(null);
        System.out.println("ready");
    }
}
