#include "hotspot/frames/monitors.h"

enum { MAX_FRAME_MONITORS = 1024, MAX_MONITORS_IN_REPORT = 1 << 21 };

struct frame_lock monitors_describe_lock(struct jvm *jvm, enum lock_action action, uint64_t object)
{
    struct frame_lock lock = {.action = action, .address = oop_identity(jvm->heap, object)};
    /* In a full collection, what lies at the address may be some dead object. */
    const struct klass *klass = heap_is_sliding(jvm->heap) ? NULL : oop_klass(jvm->heap, object);
    if (klass)
        lock.class_name = klass->name;
    if (klass && strcmp(klass->name, "java.lang.Class") == 0)
        lock.mirror_of = klass_name(jvm->heap, klass_of_mirror(jvm->heap, object));
    return lock;
}

uint64_t monitors_object_of(struct jvm *jvm, uint64_t monitor)
{
    /* The tables give this field no type. It became a handle in the same JDK as the other. */
    return oop_in_vm_field(jvm->heap, MONITOR_OBJECT, monitor,
                           oop_is_handle(jvm->heap, THREAD_OBJECT));
}

static void add_lock(struct jvm *jvm, enum lock_action action, uint64_t object)
{
    if (object)
        VEC_PUSH(&jvm->frame_locks, monitors_describe_lock(jvm, action, object));
}

static uint64_t locked_in_slot(struct jvm *jvm, const struct activation *activation, uint64_t slot)
{
    return activation_object(jvm, activation, (struct scope_value){.kind = VALUE_ON_STACK},
                             memory_word_or_zero(jvm->vm.memory, slot), true);
}

static void read_interpreted(struct jvm *jvm, const struct activation *activation)
{
    struct vm *vm = &jvm->vm;
    const uint64_t end = activation->monitor_top_slot;
    uint64_t top = memory_word_or_zero(vm->memory, end);
    /* In a chunk, and everywhere in newer JDKs, it is a negative count of words from fp. */
    const int64_t words = sign_extend(top, vm->word);
    if (words < 0 && words > -4 * MAX_FRAME_MONITORS)
        top = activation->fp + (uint64_t)words * vm->word;

    const uint64_t size = vm_value(vm, FRAME_LOCK_SIZE);
    if (top >= end || !size || (end - top) % size || (end - top) / size > MAX_FRAME_MONITORS)
        return;
    for (uint64_t entry = end; entry != top;) {
        entry -= size;
        jvm->monitors_read++;
        const uint64_t slot = vm_at(vm, FRAME_LOCK_OBJECT, entry);
        add_lock(jvm, LOCK_LOCKED, locked_in_slot(jvm, activation, slot));
    }
}

/* Generational ZGC keeps no colour with a constant in compiled code. If an object has moved from
 * that address and another locked one is there now, the constant could mean either. */
static bool is_ambiguous(struct jvm *jvm, uint64_t constant, uint64_t moved)
{
    return jvm->heap->gc.zgc.generational && moved != constant &&
           !zgc_is_coloured(&jvm->heap->gc.zgc, constant) &&
           zgc_may_be_in_use(&jvm->heap->gc.zgc, constant) && oop_klass(jvm->heap, constant) &&
           oop_seems_locked(jvm->heap, constant);
}

static uint64_t object_of_value(struct jvm *jvm, const struct activation *activation,
                                struct scope_value value, bool locked)
{
    uint64_t bits;
    activation_read(jvm, activation, value, &bits);
    const uint64_t object = activation_object(jvm, activation, value, bits, locked);
    return object && locked && value.kind == VALUE_CONSTANT && is_ambiguous(jvm, bits, object)
               ? 0
               : object;
}

/* The object was never made, so it has a class but no address. */
static void add_unallocated(struct jvm *jvm, const struct activation *activation, uint32_t id)
{
    const struct scope_value mirror = scope_value_class_of(&jvm->vm, activation->objects, id);
    const uint64_t klass =
        klass_of_mirror(jvm->heap, object_of_value(jvm, activation, mirror, false));
    const char *name = klass_name(jvm->heap, klass);
    if (name)
        VEC_PUSH(&jvm->frame_locks,
                 (struct frame_lock){.action = LOCK_ELIMINATED, .class_name = name});
}

static void read_compiled(struct jvm *jvm, const struct activation *activation)
{
    struct vm_stream stream = {.vm = &jvm->vm, .position = activation->monitors};
    const uint32_t count = vm_stream_unsigned(&stream);
    for (uint32_t i = 0; i < MIN(count, MAX_FRAME_MONITORS); i++) {
        vm_stream_unsigned(&stream); /* Where the displaced header is */
        const struct scope_value owner = scope_value_read(&jvm->vm, &stream);
        const bool eliminated = vm_stream_byte(&stream);
        if (stream.failed)
            return;
        jvm->monitors_read++;
        const uint64_t object = object_of_value(jvm, activation, owner, !eliminated);
        if (owner.kind == VALUE_UNALLOCATED)
            add_unallocated(jvm, activation, owner.number);
        else if (!object && !eliminated && owner.kind == VALUE_CONSTANT &&
                 jvm->heap->gc.zgc.generational)
            VEC_PUSH(&jvm->frame_locks, (struct frame_lock){.action = LOCK_LOCKED});
        else
            add_lock(jvm, eliminated ? LOCK_ELIMINATED : LOCK_LOCKED, object);
    }
}

static void read_native_wrapper(struct jvm *jvm, const struct activation *activation)
{
    struct vm *vm = &jvm->vm;
    const uint64_t access = vm_get(vm, METHOD_ACCESS, activation->method);
    if (!(access & ACCESS_NATIVE) || !(access & ACCESS_SYNCHRONIZED))
        return;
    uint64_t object;
    if (access & ACCESS_STATIC) {
        const uint64_t const_method = vm_get(vm, METHOD_CONST, activation->method);
        const uint64_t pool = vm_get(vm, CONST_METHOD_POOL, const_method);
        object = klass_mirror(jvm->heap, vm_get(vm, POOL_HOLDER, pool));
    } else {
        const uint64_t slot = oop_map_receiver(vm, activation->nmethod, activation->sp);
        object = locked_in_slot(jvm, activation, slot);
    }
    /* The thread may stand before the wrapper's locking, or after its unlocking. */
    if (oop_seems_locked(jvm->heap, object))
        add_lock(jvm, LOCK_LOCKED, object);
}

void monitors_of_frame(struct jvm *jvm, const struct activation *activation,
                       struct source_frame *frame)
{
    if (jvm->monitors_read > MAX_MONITORS_IN_REPORT) {
        if (!jvm->monitors_cut)
            diagnostics_warn(jvm->diagnostics,
                             "the limit on locks was reached; later frames show none");
        jvm->monitors_cut = jvm->diagnostics->incomplete = true;
        return;
    }
    jvm->frame_locks.count = 0;
    if (activation->monitor_top_slot)
        read_interpreted(jvm, activation);
    else if (activation->monitors)
        read_compiled(jvm, activation);
    else if (activation->nmethod && frame->mode == MODE_NATIVE)
        read_native_wrapper(jvm, activation);

    /* They were read oldest first. */
    const size_t count = jvm->frame_locks.count;
    frame->lock_count = (uint32_t)count;
    frame->locks = count ? arena_alloc(jvm->vm.names, count * sizeof *frame->locks) : NULL;
    for (size_t i = 0; i < count; i++)
        frame->locks[i] = jvm->frame_locks.items[count - 1 - i];
}
