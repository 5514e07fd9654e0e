#include "hotspot/jvm.h"

enum { MAX_JAVA_THREADS = 1 << 20 };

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
    const enum vm_state meaning = vm_state_of(vm, state);
    vm->doubts[LAYOUT_THREAD_STATES] |= meaning == VM_STATE_UNKNOWN;
    thread.is_busy =
        meaning == VM_STATE_JAVA || meaning == VM_STATE_VM || meaning == VM_STATE_UNKNOWN;
    thread.tid = (int32_t)vm_get(vm, THREAD_KERNEL_ID, vm_get(vm, THREAD_KERNEL_PART, address));
    thread.stack = vm_thread_stack(vm, address);
    if (!jvm_read_anchor(jvm, vm_at(vm, THREAD_ANCHOR, address), &thread.anchor))
        thread.is_busy = true;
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

static bool list_threads(struct jvm *jvm, java_thread_list *out)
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

static uint64_t sp_of(const struct target *target, size_t thread)
{
    return target->threads.items[thread].registers.values[target->arch->sp];
}

/* Returns how many native threads stand on a Java thread's stack. */
static size_t pair_by_stack(const struct target *target, const java_thread_list *java,
                            const struct java_thread **pairs)
{
    AUTO_FREE bool *paired = xcalloc(java->count + 1, sizeof *paired);
    size_t count = 0;
    for (size_t i = 0; i < target->threads.count; i++) {
        const uint64_t sp = sp_of(target, i);
        const size_t below = VEC_COUNT_UP_TO(java, stack.start, sp);
        if (below && !paired[below - 1] && range_contains(java->items[below - 1].stack, sp)) {
            pairs[i] = &java->items[below - 1];
            paired[below - 1] = true;
            count++;
        }
    }
    return count;
}

/* Returns how many of the pairs the stacks confirm. The others are on a signal stack, or have no
 * registers. Where an id has been used again, the stack decides. */
static size_t pair_by_id(const struct target *target, const java_thread_list *java,
                         const struct java_thread **pairs)
{
    struct addrmap by_id = {0};
    size_t confirmed = 0;
    for (size_t i = 0; i < target->threads.count; i++)
        *(size_t *)addrmap_add(&by_id, (uint32_t)target->threads.items[i].tid, sizeof i) = i;
    VEC_EACH (thread, java) {
        const size_t *index = addrmap_find(&by_id, (uint32_t)thread->tid);
        const bool on_stack = index && range_contains(thread->stack, sp_of(target, *index));
        if (index && (on_stack || !pairs[*index]))
            pairs[*index] = thread;
        confirmed += on_stack;
    }
    addrmap_free(&by_id);
    return confirmed;
}

/* Ids come first, since libc gives the stack of a thread that ended while attached to the next new
 * one. But a debugger outside the JVM's pid namespace records other ids, and then only stacks tell.
 */
static const struct java_thread **pair_threads(const struct target *target, java_thread_list *java)
{
    const struct java_thread **by_id = xcalloc(target->threads.count + 1, sizeof *by_id);
    const struct java_thread **by_stack = xcalloc(target->threads.count + 1, sizeof *by_stack);
    VEC_SORT_BY(java, stack.start);
    const bool ids_agree =
        2 * pair_by_id(target, java, by_id) >= pair_by_stack(target, java, by_stack);
    free(ids_agree ? by_stack : by_id);
    return ids_agree ? by_id : by_stack;
}

static bool are_usable(const struct vm_tables *tables, struct diagnostics *diagnostics)
{
    if (!tables) {
        diagnostics_note(diagnostics, "jvm", "no module is a HotSpot libjvm", NULL);
        return false;
    }
    if (vm_tables_problem(tables)) {
        static const char REMEDY[] =
            "unless the core is cut short, put its .meta file beside it, or "
            "pass --sysroot with the same JDK";
        diagnostics->incomplete = true;
        diagnostics_warn(diagnostics, "no Java frames: %s; %s", vm_tables_problem(tables), REMEDY);
        diagnostics_note(diagnostics, "jvm", vm_tables_problem(tables), REMEDY);
        return false;
    }
    const char *name = vm_tables_vm_name(tables);
    if (name && strstr(name, "Zero")) {
        diagnostics->incomplete = true;
        diagnostics_warn(diagnostics,
                         "no Java frames: the Zero VM is not supported; use jcmd Thread.print");
    }
    diagnostics_note(diagnostics, "jvm",
                     arena_printf(&diagnostics->arena, "HotSpot, with usable tables from %s",
                                  vm_tables_origin(tables)),
                     NULL);
    return true;
}

struct jvm *jvm_open(const struct target *target, const struct vm_tables *tables,
                     struct diagnostics *diagnostics)
{
    if (!are_usable(tables, diagnostics))
        return NULL;
    struct jvm *jvm = xcalloc(1, sizeof *jvm);
    struct vm *vm = &jvm->vm;
    jvm->diagnostics = diagnostics;
    vm_init(vm, target, tables, &jvm->names);
    jvm->heap = arena_alloc(&jvm->arena, sizeof *jvm->heap);
    java_heap_init(jvm->heap, vm);
    code_cache_init(&jvm->code, vm);
    jvm->abi = java_abi_find(target->arch);
    jvm->bcp_slot = jvm->abi->bcp_slot;
    /* The release that split the code cache also put the class mirror in interpreted frames. */
    if (!vm_has(vm, CODE_HEAPS))
        jvm->bcp_slot = jvm->abi->bcp_slot_without_mirror;
    jvm->call_stub_return = vm_get(vm, CALL_STUB_RETURN, 0);
    jvm->sender_sp_register =
        java_abi_sender_sp_register(target->arch, vm->memory, jvm->call_stub_return);
    jvm->knows_threads = list_threads(jvm, &jvm->threads);
    if (!jvm->knows_threads) {
        diagnostics_warn(diagnostics,
                         "the JVM's list of threads cannot be read, so Java frames are missing");
        diagnostics->incomplete = true;
    }
    jvm->on_kernel_thread = pair_threads(target, &jvm->threads);
    return jvm;
}

void jvm_close(struct jvm *jvm, struct arena *keep)
{
    if (!jvm)
        return;
    java_heap_deinit(jvm->heap);
    vm_warn_of_gaps(&jvm->vm, jvm->diagnostics);
    code_cache_deinit(&jvm->code);
    addrmap_free(&jvm->methods);
    addrmap_free(&jvm->sites);
    addrmap_free(&jvm->read_ahead_pcs);
    VEC_FREE(&jvm->initializers);
    VEC_FREE(&jvm->frame_locks);
    VEC_FREE(&jvm->threads);
    VEC_FREE(&jvm->counters);
    free(jvm->on_kernel_thread);
    if (keep)
        arena_adopt(keep, &jvm->names);
    arena_free(&jvm->names);
    arena_free(&jvm->arena);
    free(jvm);
}
