/* A compiled frame that is being replaced by interpreted ones. The stack is then in no order, but
 * the JVM holds a list of the frames to be, and their caller. */
#include "hotspot/frame.h"

enum { MAX_DEOPTIMIZED_CALLS = 256 };

/* The JVM's `frame` class has sp, pc, a blob and a 32-bit state, then fp and the unextended sp.
 * Virtual threads added an oop map and a flag before fp; aarch64 has more after sp. */
static struct anchor read_saved_frame(struct jvm *jvm, uint64_t frame)
{
    const uint64_t word = jvm->vm.word;
    const uint64_t shared = vm_has(&jvm->vm, THREAD_VTHREAD) ? 4 * word + 5 : 3 * word + 4;
    const uint64_t fp_at = frame + align_up(shared, word);
    return (struct anchor){.pc = frame_word(jvm, frame, 1),
                           .sp = frame_word(jvm, fp_at, 1),
                           .fp = frame_word(jvm, fp_at, 0)};
}

bool java_walk_deoptimizing(struct java_walk *walk)
{
    struct jvm *jvm = walk->jvm;
    struct vm *vm = &jvm->vm;
    const uint64_t array = vm_get(vm, THREAD_DEOPTIMIZING, walk->vm_thread);
    const uint64_t count = vm_get(vm, DEOPT_COUNT, array);
    if (!count || count > MAX_DEOPTIMIZED_CALLS)
        return false;
    const size_t before = walk->frames->count;
    /* The elements are the array's last member, declared with a length of one. */
    const uint64_t size = vm_value(vm, DEOPT_ELEMENT_SIZE);
    uint64_t element = array + vm_value(vm, DEOPT_SIZE) - size;
    for (uint64_t i = 0; i < count; i++, element += size) {
        const struct method *method = method_at(jvm, vm_get(vm, DEOPT_ELEMENT_METHOD, element));
        if (!method)
            break;
        const int64_t bci = (int64_t)vm_get(vm, DEOPT_ELEMENT_BCI, element);
        const uint64_t bcp = method->bytecodes.start + (uint64_t)MAX(bci, 0);
        VEC_PUSH(walk->frames, (struct frame){.site = site_of_bytecode(jvm, method, bcp),
                                              .trust = TRUST_VM,
                                              .unsettled = true});
    }
    if (walk->frames->count == before + count &&
        java_walk_from_call(walk, read_saved_frame(jvm, vm_at(vm, DEOPT_CALLER, array)), true))
        return true;
    walk->frames->count = before;
    return false;
}
