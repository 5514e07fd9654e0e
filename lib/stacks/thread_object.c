/* What a java.lang.Thread and its JavaThread say: name, id and state. */
#include "hotspot/vitals.h"
#include "stacks/thread_reader.h"

enum { VIRTUAL_PRIORITY = 5 };

/* Thread.threadStatus is made of the state bits of JVMTI. */
static enum java_state state_of_status(uint64_t status)
{
    static const struct {
        uint16_t status;
        enum java_state state;
    } STATES[] = {
        {0x000, JAVA_NEW},      {0x005, JAVA_RUNNABLE},     {0x401, JAVA_BLOCKED},
        {0x0e1, JAVA_SLEEPING}, {0x191, JAVA_IN_WAIT},      {0x1a1, JAVA_IN_TIMED_WAIT},
        {0x291, JAVA_PARKED},   {0x2a1, JAVA_TIMED_PARKED}, {0x002, JAVA_TERMINATED},
    };
    for (size_t i = 0; i < ARRAY_SIZE(STATES); i++)
        if (STATES[i].status == status)
            return STATES[i].state;
    return JAVA_UNKNOWN;
}

enum java_activity thread_object_activity(struct thread_reader *reader, uint64_t vm_thread)
{
    static const enum java_activity ACTIVITIES[] = {
        [VM_STATE_JAVA] = ACTIVITY_JAVA,     [VM_STATE_VM] = ACTIVITY_VM,
        [VM_STATE_NATIVE] = ACTIVITY_NATIVE, [VM_STATE_BLOCKED] = ACTIVITY_BLOCKED,
        [VM_STATE_WAKING] = ACTIVITY_VM,
    };
    return ACTIVITIES[vm_state_of(reader->vm, vm_get(reader->vm, THREAD_STATE, vm_thread))];
}

/* JDK 19 moved some fields of a platform thread into a holder. */
static bool read_moved_field(struct thread_reader *reader, uint64_t object, enum java_field own,
                             enum java_field held, size_t width, uint64_t *out)
{
    return field_uint(reader->heap, object, own, width, out) ||
           field_uint(reader->heap, field_object(reader->heap, object, JF_THREAD_HOLDER), held,
                      width, out);
}

static enum java_state platform_state(struct thread_reader *reader, uint64_t object)
{
    uint64_t status;
    return read_moved_field(reader, object, JF_THREAD_STATUS, JF_HOLDER_STATUS, 4, &status)
               ? state_of_status(status)
               : JAVA_UNKNOWN;
}

bool thread_object_has_ended(struct thread_reader *reader, uint64_t object)
{
    return !heap_is_sliding(reader->heap) && platform_state(reader, object) == JAVA_TERMINATED;
}

uint64_t thread_object_vm_thread(struct thread_reader *reader, uint64_t object)
{
    uint64_t vm_thread;
    field_uint(reader->heap, object, JF_THREAD_VM_THREAD, reader->vm->word, &vm_thread);
    return vm_thread;
}

static int compare_id_to_thread(const void *id, const void *thread)
{
    return compare_u64(*(const uint64_t *)id, (*(struct report_thread *const *)thread)->java.id);
}

struct report_thread *thread_with_id(struct thread_reader *reader, uint64_t id)
{
    struct report_thread **threads = reader->report->threads.items;
    const size_t count = reader->report->threads.count, first = MIN(reader->first_listed, count);
    if (!id || !count)
        return NULL;
    for (size_t i = 0; !reader->knows_ids && i < first; i++)
        *(struct report_thread **)addrmap_add(&reader->by_id, threads[i]->java.id,
                                              sizeof *threads) = threads[i];
    reader->knows_ids = true;
    struct report_thread **thread =
        addrmap_find(&reader->by_id, id)
            ?: bsearch(&id, threads + first, count - first, sizeof *threads, compare_id_to_thread);
    return thread ? *thread : NULL;
}

void threads_visit(struct thread_reader *reader,
                   bool (*wanted)(struct thread_reader *reader, const struct report_thread *thread),
                   void (*visit)(struct thread_reader *reader, struct report_thread *thread))
{
    struct placed {
        uint64_t object;
        struct report_thread *thread;
    };
    VEC(struct placed) unmounted = {0};
    VEC_EACH (thread, &reader->report->threads) {
        if (!wanted(reader, *thread))
            continue;
        if ((*thread)->index < reader->first_listed)
            visit(reader, *thread);
        else
            VEC_PUSH(&unmounted, (struct placed){(*thread)->java.thread_object, *thread});
    }
    VEC_SORT_BY(&unmounted, object);
    VEC_EACH (placed, &unmounted)
        visit(reader, placed->thread);
    VEC_FREE(&unmounted);
}

struct report_thread *thread_of_object(struct thread_reader *reader, uint64_t object)
{
    uint64_t id;
    field_uint(reader->heap, object, JF_THREAD_ID, 8, &id);
    return thread_with_id(reader, id);
}

/* The object points back at its JavaThread, except while the thread starts and ends. */
static uint64_t proven_object(struct thread_reader *reader, uint64_t vm_thread)
{
    const uint64_t object = oop_in_vm_field(reader->heap, THREAD_OBJECT, vm_thread,
                                            oop_is_handle(reader->heap, THREAD_OBJECT));
    const uint64_t back = thread_object_vm_thread(reader, object);
    return back == vm_thread || (!back && !heap_is_moving_in_pause(reader->heap)) ? object : 0;
}

/* The JVM gives the kernel the first bytes of a name, and since JDK 26 both of its ends. */
bool kernel_name_fits(const char *kernel, const char *whole)
{
    enum { TAIL = KERNEL_NAME_LENGTH - KERNEL_NAME_HEAD - 2 };
    const size_t length = strlen(whole);
    return strncmp(kernel, whole, KERNEL_NAME_LENGTH) == 0 ||
           (length > KERNEL_NAME_LENGTH && strlen(kernel) == KERNEL_NAME_LENGTH &&
            strncmp(kernel, whole, KERNEL_NAME_HEAD) == 0 &&
            starts_with(kernel + KERNEL_NAME_HEAD, "..") &&
            strcmp(kernel + KERNEL_NAME_LENGTH - TAIL, whole + length - TAIL) == 0);
}

/* In a full collection the reference may lead to any other string, so the kernel's name must vouch
 * for it. */
static void read_name(struct thread_reader *reader, struct report_thread *thread)
{
    const uint64_t object = field_object(reader->heap, thread->java.thread_object, JF_THREAD_NAME);
    if (object != reader->name_object)
        reader->name_text = java_string_text(reader->heap, object);
    reader->name_object = object;
    const char *name = reader->name_text;
    if (name &&
        (!heap_is_sliding(reader->heap) || (thread->name && kernel_name_fits(thread->name, name))))
        thread->name = name;
}

const char *thread_object_name(struct thread_reader *reader, struct report_thread thread)
{
    if (!thread.java.is_virtual)
        thread.java.thread_object = proven_object(reader, thread.java.vm_thread);
    read_name(reader, &thread);
    return thread.name;
}

static void describe_virtual(struct thread_reader *reader, struct report_thread *thread)
{
    struct report_java *java = &thread->java;
    java->is_virtual = java->daemon = true;
    java->priority = VIRTUAL_PRIORITY;
    java->described = field_uint(reader->heap, java->thread_object, JF_THREAD_ID, 8, &java->id);
    java->state = vthread_state(reader, thread);
    read_name(reader, thread);

    const uint64_t carrier = field_object(reader->heap, java->thread_object, JF_VTHREAD_CARRIER);
    const uint64_t vm_thread = thread_object_vm_thread(reader, carrier);
    if (!vm_thread || vthread_mounted_on(reader, vm_thread) != java->thread_object) {
        java->state = java->state ? java->state : JAVA_RUNNABLE;
        thread_waits_describe_unmounted(reader, thread);
        return;
    }
    if (java->state == JAVA_UNKNOWN)
        java->state = platform_state(reader, carrier);
    thread_waits_describe(reader, thread, vm_thread);
}

/* JavaThread::_jni_active_critical (javaThread.hpp; thread.hpp until JDK 19) is not exported. It is
 * the int after one that is, and since JDK 26 stands in that one's place, after _exception_pc and
 * _exception_handler_pc. A large number there is some other field. */
static bool is_in_critical_region(struct vm *vm, uint64_t vm_thread)
{
    enum { MAX_NESTED_REGIONS = 256 };
    const uint64_t place = vm_has(vm, THREAD_HANDLE_RETURN)
                               ? vm_at(vm, THREAD_HANDLE_RETURN, vm_thread) + 4
                               : vm_at(vm, THREAD_EXCEPTION_PC, vm_thread) + 2 * vm->word;
    const uint64_t depth = memory_uint_or_zero(vm->memory, place, 4);
    return depth > 0 && depth <= MAX_NESTED_REGIONS;
}

static void describe_platform(struct thread_reader *reader, struct report_thread *thread)
{
    struct report_java *java = &thread->java;
    const uint64_t object = proven_object(reader, java->vm_thread);
    uint64_t priority, daemon;
    java->activity = thread_object_activity(reader, java->vm_thread);
    java->in_critical_region =
        java->activity == ACTIVITY_NATIVE && is_in_critical_region(reader->vm, java->vm_thread);
    java->thread_object = object;
    java->state = platform_state(reader, object);
    java->described =
        java->state != JAVA_UNKNOWN &&
        field_uint(reader->heap, object, JF_THREAD_ID, 8, &java->id) &&
        read_moved_field(reader, object, JF_THREAD_PRIORITY, JF_HOLDER_PRIORITY, 4, &priority) &&
        read_moved_field(reader, object, JF_THREAD_DAEMON, JF_HOLDER_DAEMON, 1, &daemon);
    if (java->described) {
        java->priority = (int32_t)priority;
        java->daemon = daemon;
    }
    read_name(reader, thread);
    pool_find(reader, thread);

    /* A carrier waits only on behalf of its virtual thread. */
    if (!java->mounted)
        thread_waits_describe(reader, thread, java->vm_thread);
}

void thread_object_describe(struct thread_reader *reader, struct report_thread *thread)
{
    if (thread->java.vm_thread)
        describe_platform(reader, thread);
    else
        describe_virtual(reader, thread);
}

void thread_reader_init(struct thread_reader *reader, struct jvm *jvm, struct report *report)
{
    struct vm *vm = &jvm->vm;
    /* Without the flag, a monitor that keeps no displaced header must be found by a table. */
    const bool monitor_table =
        vm_has(vm, MONITOR_TABLE) ? vm_flag(vm, MONITOR_TABLE, 1) : !vm_has(vm, MONITOR_HEADER);
    *reader = (struct thread_reader){.report = report,
                                     .jvm = jvm,
                                     .vm = vm,
                                     .heap = jvm->heap,
                                     .monitor_table = monitor_table,
                                     .first_listed = SIZE_MAX};
    report->jvm.name = arena_strdup(&report->arena, vm_tables_vm_name(vm->tables));
    report->jvm.version = arena_strdup(&report->arena, vm_tables_version(vm->tables));
    report->jvm.gc = jvm->heap->gc.collector->name;
    report->jvm.vitals = jvm_read_vitals(jvm);
    report->jvm.collecting = jvm->heap->gc.in_pause;
    report->jvm.starting = jvm->knows_threads && !jvm->threads.count;
    if (heap_is_sliding(jvm->heap))
        diagnostics_warn(&report->diagnostics,
                         "a collection may have been moving objects: thread names, lock "
                         "classes and virtual threads that cannot be proven are left out");
}

void thread_reader_deinit(struct thread_reader *reader)
{
    equal_stacks_free(&reader->stacks);
    addrmap_free(&reader->vthreads);
    addrmap_free(&reader->class_of_lock);
    addrmap_free(&reader->by_id);
    addrmap_free(&reader->wait_kinds);
    addrmap_free(&reader->pool_records);
    addrmap_free(&reader->runnable_fields);
}
