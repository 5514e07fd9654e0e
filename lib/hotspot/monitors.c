/* The monitors that a frame holds. Frames list them alike in every locking mode. */
#include "hotspot/thread_reader.h"

#include "hotspot/debug_info.h"
#include "hotspot/java_abi.h"

enum { MAX_FRAME_MONITORS = 1024, MAX_MONITORS_IN_REPORT = 1 << 21 };

struct report_lock monitors_describe_lock(struct thread_reader *reader, enum lock_action action,
                                          uint64_t object)
{
    struct report_lock lock = {.action = action, .address = oop_identity(reader->heap, object)};
    /* In a full collection, what lies at the address may be some dead object. */
    const struct klass *klass =
        heap_is_sliding(reader->heap) ? NULL : oop_klass(reader->heap, object);
    if (klass)
        lock.class_name = klass->name;
    if (klass && strcmp(klass->name, "java.lang.Class") == 0)
        lock.mirror_of = klass_name(reader->heap, klass_of_mirror(reader->heap, object));
    return lock;
}

uint64_t monitors_object_of(struct thread_reader *reader, uint64_t monitor)
{
    /* The tables give this field no type. It became a handle in the same JDK as the other. */
    return oop_in_vm_field(reader->heap, MONITOR_OBJECT, monitor,
                           oop_is_handle(reader->heap, THREAD_OBJECT));
}

struct report_frame *monitors_top_frame(const struct report_thread *thread)
{
    for (size_t i = 0; i < thread->frame_count; i++)
        if (thread->frames[i].kind == FRAME_JAVA)
            return &thread->frames[i];
    return NULL;
}

static void add_lock(struct thread_reader *reader, enum lock_action action, uint64_t object)
{
    if (object)
        VEC_PUSH(&reader->frame_locks, monitors_describe_lock(reader, action, object));
}

static uint64_t object_in_frame(struct thread_reader *reader, const struct activation *activation,
                                uint64_t value, bool narrow, bool locked)
{
    const struct oop_home *home = &activation->home;
    if (!value)
        return 0;
    return oop_from_frame(reader->heap, home, value,
                          narrow || stack_chunk_is_narrow(reader->heap, home->chunk), locked);
}

static uint64_t object_in_slot(struct thread_reader *reader, const struct activation *activation,
                               uint64_t slot, bool narrow, bool locked)
{
    const uint64_t value =
        memory_uint_or_zero(reader->vm->memory, slot, narrow ? 4 : reader->vm->word);
    return object_in_frame(reader, activation, value, narrow, locked);
}

static void read_interpreted(struct thread_reader *reader, const struct activation *activation)
{
    struct vm *vm = reader->vm;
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
        reader->monitors_read++;
        const uint64_t slot = vm_at(vm, FRAME_LOCK_OBJECT, entry);
        add_lock(reader, LOCK_LOCKED, object_in_slot(reader, activation, slot, false, true));
    }
}

static uint64_t object_in_register(struct thread_reader *reader,
                                   const struct activation *activation, struct scope_value value,
                                   bool locked)
{
    const uint64_t saved = oop_map_saved_register(reader->vm, activation->callee_blob,
                                                  activation->callee_sp, value.number);
    if (saved)
        return object_in_slot(reader, activation, saved, value.narrow, locked);
    if (value.number != java_abi_find(reader->vm->target->arch)->fp_number)
        return 0;
    return object_in_frame(reader, activation, activation->fp, value.narrow, locked);
}

/* Generational ZGC keeps no colour with a constant in compiled code. If an object has moved from
 * that address and another locked one is there now, the constant could mean either. */
static bool is_ambiguous(struct thread_reader *reader, uint64_t constant, uint64_t moved)
{
    return reader->heap->gc.zgc.generational && moved != constant &&
           !zgc_is_coloured(&reader->heap->gc.zgc, constant) &&
           zgc_may_be_in_use(&reader->heap->gc.zgc, constant) &&
           oop_klass(reader->heap, constant) && oop_seems_locked(reader->heap, constant);
}

static uint64_t object_of_value(struct thread_reader *reader, const struct activation *activation,
                                struct scope_value value, bool locked)
{
    const struct vm *vm = reader->vm;
    const uint64_t number = value.number;
    if (value.kind == VALUE_ON_STACK)
        return object_in_slot(reader, activation, activation->sp + number * STACK_SLOT_SIZE,
                              value.narrow, locked);
    if (value.kind == VALUE_IN_REGISTER)
        return object_in_register(reader, activation, value, locked);
    if (value.kind != VALUE_CONSTANT || !number)
        return 0;
    const uint64_t oop =
        memory_word_or_zero(vm->memory, activation->oops + (number - 1) * vm->word);
    /* A collector mends code no later than its frames on a stack, but apart from frozen ones. */
    const struct oop_home *home =
        activation->home.chunk ? &(struct oop_home){0} : &activation->home;
    const uint64_t object = oop_from_frame(reader->heap, home, oop, false, locked);
    return locked && is_ambiguous(reader, oop, object) ? 0 : object;
}

/* The object was never made, so it has a class but no address. */
static void add_unallocated(struct thread_reader *reader, const struct activation *activation,
                            uint32_t id)
{
    const struct scope_value mirror = scope_value_class_of(reader->vm, activation->objects, id);
    const uint64_t klass =
        klass_of_mirror(reader->heap, object_of_value(reader, activation, mirror, false));
    const char *name = klass_name(reader->heap, klass);
    if (name)
        VEC_PUSH(&reader->frame_locks,
                 (struct report_lock){.action = LOCK_ELIMINATED, .class_name = name});
}

static void read_compiled(struct thread_reader *reader, const struct activation *activation)
{
    struct vm_stream stream = {.vm = reader->vm, .position = activation->monitors};
    const uint32_t count = vm_stream_unsigned(&stream);
    for (uint32_t i = 0; i < MIN(count, MAX_FRAME_MONITORS); i++) {
        vm_stream_unsigned(&stream); /* Where the displaced header is */
        const struct scope_value owner = scope_value_read(reader->vm, &stream);
        const bool eliminated = vm_stream_byte(&stream);
        if (stream.failed)
            return;
        reader->monitors_read++;
        const uint64_t object = object_of_value(reader, activation, owner, !eliminated);
        if (owner.kind == VALUE_UNALLOCATED)
            add_unallocated(reader, activation, owner.number);
        else if (!object && !eliminated && owner.kind == VALUE_CONSTANT &&
                 reader->heap->gc.zgc.generational)
            VEC_PUSH(&reader->frame_locks, (struct report_lock){.action = LOCK_LOCKED});
        else
            add_lock(reader, eliminated ? LOCK_ELIMINATED : LOCK_LOCKED, object);
    }
}

static void read_native_wrapper(struct thread_reader *reader, const struct activation *activation)
{
    struct vm *vm = reader->vm;
    const uint64_t access = vm_get(vm, METHOD_ACCESS, activation->method);
    if (!(access & ACCESS_NATIVE) || !(access & ACCESS_SYNCHRONIZED))
        return;
    uint64_t object;
    if (access & ACCESS_STATIC) {
        const uint64_t const_method = vm_get(vm, METHOD_CONST, activation->method);
        const uint64_t pool = vm_get(vm, CONST_METHOD_POOL, const_method);
        object = klass_mirror(reader->heap, vm_get(vm, POOL_HOLDER, pool));
    } else {
        const uint64_t slot = oop_map_receiver(vm, activation->nmethod, activation->sp);
        object = object_in_slot(reader, activation, slot, false, true);
    }
    /* The thread may stand before the wrapper's locking, or after its unlocking. */
    if (oop_seems_locked(reader->heap, object))
        add_lock(reader, LOCK_LOCKED, object);
}

void monitors_of_frame(struct thread_reader *reader, const struct activation *activation,
                       struct report_frame *frame)
{
    if (reader->monitors_read > MAX_MONITORS_IN_REPORT) {
        if (!reader->monitors_cut)
            report_warn(reader->vm->report,
                        "the limit on locks was reached; later frames show none");
        reader->monitors_cut = reader->vm->report->incomplete = true;
        return;
    }
    class_init_note_frame(reader, activation->method, frame->function);
    reader->frame_locks.count = 0;
    if (activation->monitor_top_slot)
        read_interpreted(reader, activation);
    else if (activation->monitors)
        read_compiled(reader, activation);
    else if (activation->nmethod && frame->mode == MODE_NATIVE)
        read_native_wrapper(reader, activation);

    /* They were read oldest first. */
    const size_t count = reader->frame_locks.count;
    frame->lock_count = (uint32_t)count;
    frame->locks =
        count ? arena_alloc(&reader->vm->report->arena, count * sizeof *frame->locks) : NULL;
    for (size_t i = 0; i < count; i++)
        frame->locks[i] = reader->frame_locks.items[count - 1 - i];
}
