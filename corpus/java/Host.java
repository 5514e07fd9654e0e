import java.util.Arrays;

/**
 * Runs a C program, built as a shared library, inside this JVM.
 * Usage: Host HOST_JNI_LIBRARY PROGRAM [ARGUMENT...]
 */
public class Host {
    private static native int run(String[] command);

    public static void main(String[] arguments) {
        System.load(arguments[0]);
        System.exit(run(Arrays.copyOfRange(arguments, 1, arguments.length)));
    }
}
