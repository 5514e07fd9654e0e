// release 17
import com.zaxxer.hikari.HikariDataSource;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.LinkedList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.apache.catalina.connector.Connector;
import org.apache.catalina.startup.Tomcat;
import org.h2.tools.Server;

/**
 * A web shop on Tomcat with 200 workers, and HikariCP in front of H2 on a loopback port. /orders is
 * healthy. Each other path brings about one fault, and /mend ends them all but the last two.
 */
public class WebShop extends HttpServlet {
    static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();
    static final String WORKERS = System.getProperty("workers", "200");
    static final int PRICERS = 8;

    final HikariDataSource database = new HikariDataSource();
    final ServerSocket bank = new ServerSocket(0, 256, LOOPBACK);
    final Queue<AutoCloseable> leftOpen = new ConcurrentLinkedQueue<>();
    final List<byte[]> cache = new LinkedList<>();
    volatile ExecutorService pricing = Executors.newFixedThreadPool(PRICERS);
    volatile CountDownLatch allPricing = new CountDownLatch(PRICERS);
    volatile boolean searching;

    WebShop(int databasePort) throws IOException {
        database.setJdbcUrl("jdbc:h2:tcp://127.0.0.1:" + databasePort + "/mem:shop");
        database.setMaximumPoolSize(10);
        database.setConnectionTimeout(600_000);
    }

    long countOrders() throws SQLException {
        try (Connection connection = database.getConnection();
                Statement statement = connection.createStatement();
                ResultSet rows = statement.executeQuery("select sum(x) from system_range(1, 50)")) {
            rows.next();
            return rows.getLong(1);
        }
    }

    /** Never gives its connections back. */
    long export() throws SQLException {
        for (int i = 0; i < database.getMaximumPoolSize(); i++)
            leftOpen.add(database.getConnection());
        return 0;
    }

    /** Each task waits for another, which only the same pool could run. */
    long quote() throws Exception {
        return pricing.submit(this::priceBasket).get();
    }

    long priceBasket() throws Exception {
        allPricing.countDown();
        allPricing.await();
        return pricing.submit(() -> 42L).get();
    }

    /** The bank's port takes connections, and never answers. */
    long pay() throws IOException {
        try (Socket socket = new Socket(LOOPBACK, bank.getLocalPort())) {
            leftOpen.add(socket);
            socket.getOutputStream().write("charge\n".getBytes());
            return socket.getInputStream().read();
        }
    }

    long search() {
        long tries = 0;
        for (searching = true; searching; ) tries++;
        return tries;
    }

    long remember() {
        for (;;) cache.add(new byte[2000]);
    }

    /** It needs Faulting on the class path. */
    long crash() throws ReflectiveOperationException {
        Class.forName("Faulting").getMethod("main", String[].class).invoke(null, (Object) null);
        return 0;
    }

    long mend() throws Exception {
        searching = false;
        for (AutoCloseable open; (open = leftOpen.poll()) != null; ) open.close();
        for (Runnable task : pricing.shutdownNow()) ((java.util.concurrent.Future<?>) task).cancel(false);
        pricing = Executors.newFixedThreadPool(PRICERS);
        allPricing = new CountDownLatch(PRICERS);
        return 0;
    }

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response)
            throws ServletException {
        try {
            response.getWriter().println(switch (request.getRequestURI()) {
                case "/export" -> export();
                case "/quote" -> quote();
                case "/pay" -> pay();
                case "/search" -> search();
                case "/remember" -> remember();
                case "/crash" -> crash();
                case "/mend" -> mend();
                default -> countOrders();
            });
        } catch (Exception e) {
            response.setStatus(HttpServletResponse.SC_SERVICE_UNAVAILABLE);
        }
    }

    public static void main(String[] args) throws Exception {
        System.setProperty("h2.bindAddress", "127.0.0.1");
        if (args[0].equals("database")) {
            Server server = Server.createTcpServer("-tcpPort", "0", "-ifNotExists").start();
            System.out.println("ready " + server.getPort());
            return;
        }
        WebShop shop = new WebShop(Integer.parseInt(args[1]));
        shop.countOrders();
        Tomcat tomcat = new Tomcat();
        tomcat.setPort(0);
        Connector connector = tomcat.getConnector();
        connector.setProperty("address", "127.0.0.1");
        connector.setProperty("maxThreads", WORKERS);
        connector.setProperty("minSpareThreads", WORKERS);
        connector.setProperty("acceptCount", "512");
        Tomcat.addServlet(tomcat.addContext("", null), "shop", shop).addMapping("/*");
        tomcat.start();
        System.out.println("ready " + connector.getLocalPort());
        tomcat.getServer().await();
    }
}
