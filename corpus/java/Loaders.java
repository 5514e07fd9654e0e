import java.io.ByteArrayOutputStream;
import java.io.InputStream;
import java.util.concurrent.locks.LockSupport;

/** One thread that rests under N frames, each of a class of its own. Usage: Loaders N */
public class Loaders extends ClassLoader {
    public static class Link implements Runnable {
        private final Runnable next;

        public Link(Runnable next) {
            this.next = next;
        }

        public void run() {
            next.run();
        }
    }

    public static void main(String[] arguments) throws Exception {
        ByteArrayOutputStream code = new ByteArrayOutputStream();
        try (InputStream file = Loaders.class.getResourceAsStream("Loaders$Link.class")) {
            for (int next; (next = file.read()) >= 0; )
                code.write(next);
        }
        Runnable chain = () -> {
            System.out.println("ready");
            while (true)
                LockSupport.park();
        };
        for (int i = Integer.parseInt(arguments[0]); i > 0; i--) {
            Class<?> link = new Loaders().defineClass(null, code.toByteArray(), 0, code.size());
            chain = (Runnable) link.getConstructor(Runnable.class).newInstance(chain);
        }
        new Thread(null, chain, "chain", 64 << 20).start();
    }
}
