import java.io.File;
import org.graalvm.visualvm.lib.jfluid.heap.Heap;
import org.graalvm.visualvm.lib.jfluid.heap.HeapFactory;
import org.graalvm.visualvm.lib.jfluid.heap.Instance;

/** Retained DUMP: prints the class and retained size of the largest objects, as VisualVM finds them. */
public class Retained {
    public static void main(String[] arguments) throws Exception {
        Heap heap = HeapFactory.createHeap(new File(arguments[0]));
        for (Object each : heap.getBiggestObjectsByRetainedSize(30)) {
            Instance instance = (Instance) each;
            System.out.println(instance.getJavaClass().getName() + " " + instance.getRetainedSize());
        }
    }
}
