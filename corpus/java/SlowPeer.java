import java.io.File;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.Pipe;
import java.nio.channels.ReadableByteChannel;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.channels.WritableByteChannel;

/** Two threads make one blocking write each. Nothing is read until a file named "go" exists. */
public class SlowPeer {
    static final int SIZE = 32 << 20;

    static void writeOnce(WritableByteChannel channel) {
        try (WritableByteChannel out = channel) {
            int count = out.write(ByteBuffer.allocateDirect(SIZE));
            System.out.println((count == SIZE ? "whole " : "harmed ") + count);
        } catch (java.io.IOException e) {
            System.out.println("harmed " + e);
        }
    }

    static void drain(ReadableByteChannel channel) throws Exception {
        ByteBuffer buffer = ByteBuffer.allocateDirect(1 << 16);
        while (channel.read(buffer.duplicate()) >= 0) {}
    }

    public static void main(String[] arguments) throws Exception {
        ServerSocketChannel server =
                ServerSocketChannel.open()
                        .bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
        SocketChannel socket = SocketChannel.open(server.getLocalAddress());
        Pipe pipe = Pipe.open();
        new Thread(() -> writeOnce(socket), "to-socket").start();
        new Thread(() -> writeOnce(pipe.sink()), "to-pipe").start();
        System.out.println("ready");
        while (!new File("go").exists()) {
            Thread.sleep(50);
        }
        drain(server.accept());
        drain(pipe.source());
        System.out.println("done");
    }
}
