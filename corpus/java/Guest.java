/** Three threads that rest in corpus/go/guest.go, whose library is the argument. */
public class Guest {
    static native void sleepInGo();
    static native void pauseInGo();
    static native void pauseInC();

    public static void main(String[] args) {
        System.load(args[0]);
        new Thread(Guest::sleepInGo, "guest-sleeps").start();
        new Thread(Guest::pauseInGo, "guest-in-go").start();
        new Thread(Guest::pauseInC, "guest-in-c").start();
        System.out.println("ready");
    }
}
