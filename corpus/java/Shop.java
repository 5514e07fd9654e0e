import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.ReentrantLock;

/** A small service that hangs: two threads take its two locks in opposite orders. */
public class Shop {
    static class Ledger {}

    static final Ledger LEDGER = new Ledger();
    static final ReentrantLock STOCK = new ReentrantLock();
    static final CountDownLatch BOTH_HOLD_ONE = new CountDownLatch(2);

    static void meet() {
        BOTH_HOLD_ONE.countDown();
        while (BOTH_HOLD_ONE.getCount() > 0) Thread.yield();
    }

    static void checkOut() {
        synchronized (LEDGER) {
            meet();
            STOCK.lock();
        }
    }

    static void restock() {
        STOCK.lock();
        meet();
        synchronized (LEDGER) {
            STOCK.unlock();
        }
    }

    public static void main(String[] args) throws InterruptedException {
        ExecutorService idle = Executors.newFixedThreadPool(8);
        for (int i = 0; i < 8; i++) idle.execute(() -> {});
        Thread orders = new Thread(Shop::checkOut, "orders");
        Thread supplies = new Thread(Shop::restock, "supplies");
        orders.start();
        supplies.start();
        while (!STOCK.hasQueuedThread(orders) || supplies.getState() != Thread.State.BLOCKED)
            Thread.sleep(10);
        System.out.println("ready");
        orders.join();
    }
}
