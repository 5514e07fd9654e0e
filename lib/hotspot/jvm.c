#include "hotspot/jvm.h"

enum { MAX_JAVA_THREADS = 1 << 20 };

struct jvm *jvm_open(const struct target *target, const struct vm_tables *tables,
                     struct report *report)
{
    report->jvm.present = true;
    report->jvm.name = arena_strdup(&report->arena, vm_tables_vm_name(tables));
    report->jvm.version = arena_strdup(&report->arena, vm_tables_version(tables));

    struct jvm *jvm = xcalloc(1, sizeof *jvm);
    struct vm *vm = &jvm->vm;
    vm_init(vm, target, tables, report);
    jvm->heap = arena_alloc(&jvm->arena, sizeof *jvm->heap);
    java_heap_init(jvm->heap, vm);
    jvm->threads = thread_reader_open(jvm->heap);
    code_cache_init(&jvm->code, vm);
    jvm->abi = java_abi_find(target->arch);
    jvm->bcp_slot = jvm->abi->bcp_slot;
    /* The release that split the code cache also put the class mirror in interpreted frames. */
    if (!vm_has(vm, CODE_HEAPS))
        jvm->bcp_slot = jvm->abi->bcp_slot_without_mirror;
    jvm->call_stub_return = vm_get(vm, CALL_STUB_RETURN, 0);
    jvm->sender_sp_register =
        java_abi_sender_sp_register(target->arch, vm->memory, jvm->call_stub_return);
    return jvm;
}

void jvm_close(struct jvm *jvm)
{
    if (!jvm)
        return;
    thread_reader_close(jvm->threads);
    java_heap_deinit(jvm->heap);
    vm_report_gaps(&jvm->vm);
    code_cache_deinit(&jvm->code);
    addrmap_free(&jvm->methods);
    addrmap_free(&jvm->sites);
    addrmap_free(&jvm->read_ahead_pcs);
    arena_free(&jvm->arena);
    free(jvm);
}

bool jvm_read_anchor(struct jvm *jvm, uint64_t address, struct anchor *out)
{
    struct vm *vm = &jvm->vm;
    *out = (struct anchor){0};
    if (!vm_read(vm, ANCHOR_SP, address, &out->sp))
        return false;
    if (!out->sp)
        return true;
    out->fp = vm_get(vm, ANCHOR_FP, address);
    out->pc = vm_get(vm, ANCHOR_PC, address);
    /* Without a pc, the call that left Java code has pushed it. */
    if (!out->pc)
        out->pc = memory_word_or_zero(vm->memory, out->sp - vm->word);
    return true;
}

static bool add_thread(struct jvm *jvm, uint64_t address, java_thread_list *out)
{
    struct vm *vm = &jvm->vm;
    struct java_thread thread = {.address = address};
    uint64_t state;
    if (!vm_read(vm, THREAD_STATE, address, &state))
        return false;
    thread.is_busy =
        state >= vm_value(vm, FIRST_BUSY_STATE) && state <= vm_value(vm, LAST_BUSY_STATE);
    thread.tid = (int32_t)vm_get(vm, THREAD_KERNEL_ID, vm_get(vm, THREAD_KERNEL_PART, address));
    thread.stack = vm_thread_stack(vm, address);
    if (!jvm_read_anchor(jvm, vm_at(vm, THREAD_ANCHOR, address), &thread.anchor))
        thread.is_busy = true;
    thread.is_reporting_crash =
        vm_has(vm, CRASHING_THREAD) && vm_get(vm, CRASHING_THREAD, 0) == address;
    VEC_PUSH(out, thread);
    return true;
}

static void list_linked_threads(struct jvm *jvm, java_thread_list *out)
{
    struct addrmap seen = {0};
    for (uint64_t thread = vm_get(&jvm->vm, FIRST_THREAD, 0);
         thread && out->count < MAX_JAVA_THREADS && !addrmap_find(&seen, thread) &&
         add_thread(jvm, thread, out);
         thread = vm_get(&jvm->vm, THREAD_NEXT, thread))
        addrmap_add(&seen, thread, 0);
    addrmap_free(&seen);
}

bool jvm_list_threads(struct jvm *jvm, java_thread_list *out)
{
    struct vm *vm = &jvm->vm;
    uint64_t first, array, count;
    if (vm_has(vm, FIRST_THREAD)) {
        list_linked_threads(jvm, out);
        return out->count || (vm_read(vm, FIRST_THREAD, 0, &first) && !first);
    }
    if (!vm_read(vm, THREAD_ARRAY, 0, &array))
        return false;
    if (!vm_read(vm, THREAD_ARRAY_LENGTH, array, &count))
        return !array;
    const uint64_t items = vm_get(vm, THREAD_ARRAY_ITEMS, array);
    uint64_t thread;
    for (uint64_t i = 0;
         i < MIN(count, MAX_JAVA_THREADS) && memory_word(vm->memory, items + i * vm->word, &thread);
         i++)
        add_thread(jvm, thread, out);
    return out->count || !count;
}
