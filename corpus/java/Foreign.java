// release 21
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Array;
import java.util.Optional;

/**
 * Rests in a Java comparator that libc's qsort calls, through the foreign function interface. That
 * is a preview in JDK 21, so it is reached by reflection, and one class file serves every JDK.
 */
public class Foreign {
    static Class<?> api(String name) throws Exception {
        return Class.forName("java.lang.foreign." + name);
    }

    static Object call(String type, Object receiver, String name, Object... arguments)
            throws Exception {
        for (java.lang.reflect.Method method : api(type).getMethods()) {
            Class<?>[] types = method.getParameterTypes();
            boolean fits = method.getName().equals(name) && types.length == arguments.length;
            for (int i = 0; fits && i < types.length; i++)
                fits = MethodType.methodType(types[i]).wrap().returnType().isInstance(arguments[i]);
            if (fits) return method.invoke(receiver, arguments);
        }
        throw new NoSuchMethodException(name);
    }

    static Object repeated(String type, Object value, int count) throws Exception {
        Object array = Array.newInstance(api(type), count);
        for (int i = 0; i < count; i++) Array.set(array, i, value);
        return array;
    }

    static int compare(long left, long right) {
        System.out.println("ready");
        while (true) java.util.concurrent.locks.LockSupport.park();
    }

    static long address(Object segment) throws Exception {
        return (Long) call("MemorySegment", segment, "address");
    }

    public static void main(String[] args) throws Throwable {
        Object linker = call("Linker", null, "nativeLinker");
        Object arena = call("Arena", null, "global");
        Object word = api("ValueLayout").getField("JAVA_LONG").get(null);
        Object integer = api("ValueLayout").getField("JAVA_INT").get(null);
        Object options = repeated("Linker$Option", null, 0);
        MethodHandle compare = MethodHandles.lookup().findStatic(Foreign.class, "compare",
            MethodType.methodType(int.class, long.class, long.class));
        Object comparator = call("Linker", linker, "upcallStub", compare,
            call("FunctionDescriptor", null, "of", integer, repeated("MemoryLayout", word, 2)),
            arena, options);
        Object symbol = ((Optional<?>) call("SymbolLookup", call("Linker", linker, "defaultLookup"),
            "find", "qsort")).get();
        MethodHandle qsort = (MethodHandle) call("Linker", linker, "downcallHandle", symbol,
            call("FunctionDescriptor", null, "ofVoid", repeated("MemoryLayout", word, 4)), options);
        qsort.invokeExact(address(call("Arena", arena, "allocate", 16L, 8L)), 2L, 8L,
            address(comparator));
    }
}
