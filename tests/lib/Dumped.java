import java.io.File;
import java.util.*;
import org.graalvm.visualvm.lib.jfluid.heap.*;

/** Dumped FILE PREFIX: prints what VisualVM's library finds in a heap dump, a fact on each line. */
public class Dumped {
    static String show(Object value) {
        if (value instanceof PrimitiveArrayInstance) {
            List<String> values = ((PrimitiveArrayInstance) value).getValues();
            return values.size() + ":" + values.subList(Math.max(0, values.size() - 3), values.size());
        }
        if (value instanceof ObjectArrayInstance) {
            List<Instance> values = ((ObjectArrayInstance) value).getValues();
            return values.size() + ":" + (values.isEmpty() ? "" : show(values.get(values.size() - 1)));
        }
        return value instanceof Instance ? ((Instance) value).getJavaClass().getName() : "" + value;
    }

    static void showFields(String owner, List<FieldValue> values) {
        for (FieldValue value : values) {
            if (!value.getField().getName().startsWith("<")) {
                System.out.println("field " + owner + "." + value.getField().getName() + " " + show(
                        value instanceof ObjectFieldValue ? ((ObjectFieldValue) value).getInstance() : value.getValue()));
            }
        }
    }

    static void showRoot(GCRoot root, String prefix) {
        if (root instanceof ThreadObjectGCRoot) {
            List<String> own = new ArrayList<>();
            for (StackTraceElement frame : ((ThreadObjectGCRoot) root).getStackTrace()) {
                own.add(frame.getClassName() + "." + frame.getMethodName() + ":" + frame.getLineNumber());
            }
            if (own.stream().anyMatch(frame -> frame.startsWith(prefix))) {
                System.out.println("thread " + show(root.getInstance()) + " " + own);
            }
        } else if (root instanceof JavaFrameGCRoot && ((JavaFrameGCRoot) root).getFrameNumber() >= 0) {
            JavaFrameGCRoot local = (JavaFrameGCRoot) root;
            StackTraceElement frame = local.getThreadGCRoot().getStackTrace()[local.getFrameNumber()];
            if (frame.getClassName().startsWith(prefix)) {
                System.out.println("local " + frame.getMethodName() + " " + show(root.getInstance()));
            }
        }
    }

    /** By the rules of Eclipse MAT: referents count, and a loader and its classes hold each other. */
    static Set<Long> reachable(Heap heap) {
        Map<Instance, List<JavaClass>> defined = new HashMap<>();
        heap.getAllClasses().forEach(type -> defined.computeIfAbsent(type.getClassLoader(), k -> new ArrayList<>()).add(type));
        Set<Long> seen = new HashSet<>();
        List<Object> work = new ArrayList<>();
        heap.getGCRoots().forEach(root -> work.add(root.getInstance()));
        while (!work.isEmpty()) {
            Object next = work.remove(work.size() - 1);
            if (next instanceof ObjectFieldValue) {
                work.add(((ObjectFieldValue) next).getInstance());
            } else if (next instanceof JavaClass && seen.add(((JavaClass) next).getJavaClassId())) {
                work.addAll(((JavaClass) next).getStaticFieldValues());
            } else if (next instanceof Instance) {
                Instance instance = (Instance) next;
                JavaClass mirrored = heap.getJavaClassByID(instance.getInstanceId());
                if (mirrored != null) {
                    work.add(mirrored);
                } else if (seen.add(instance.getInstanceId())) {
                    work.add(instance.getJavaClass());
                    work.addAll(instance.getFieldValues());
                    work.addAll(defined.getOrDefault(instance, List.of()));
                    if (instance instanceof ObjectArrayInstance) {
                        work.addAll(((ObjectArrayInstance) instance).getValues());
                    }
                }
            }
        }
        return seen;
    }

    public static void main(String[] arguments) throws Exception {
        Heap heap = HeapFactory.createHeap(new File(arguments[0]));
        Set<Long> reachable = reachable(heap);
        TreeMap<String, Integer> unreachable = new TreeMap<>();
        for (JavaClass type : heap.getAllClasses()) {
            List<Instance> instances = type.getInstances();
            for (Instance instance : instances) {
                if (!reachable.contains(instance.getInstanceId())) {
                    unreachable.merge(type.getName(), 1, Integer::sum);
                }
            }
            if (type.getName().startsWith(arguments[1]) && !type.getName().contains("Lambda")) {
                System.out.println("class " + type.getName() + " " + instances.size());
                showFields(type.getName(), type.getStaticFieldValues());
                if (instances.size() == 1) {
                    showFields(type.getName(), instances.get(0).getFieldValues());
                }
            }
        }
        unreachable.forEach((name, count) -> System.out.println("unreachable " + name + " " + count));
        heap.getGCRoots().forEach(root -> showRoot(root, arguments[1]));
    }
}
