#include "capture/small/small_core.h"

#include "capture/small/recorder.h"
#include "capture/small/snapshot.h"
#include "capture/write/corefile.h"
#include "capture/write/make_sidecar.h"
#include "live/live_process.h"
#include "process/module_list.h"

/* What debuggers need becomes segments too. */
static void small_core_open(const struct target *target, const struct byte_set *kept,
                            const range_set *for_debuggers, struct core_stream *out)
{
    AUTO_VEC range_set segments = {0};
    ranges_unite(for_debuggers, &segments);
    modules_identity_ranges(target, &segments);
    ranges_normalize(&segments);
    corefile_open(&(struct core_description){.target = target}, &segments, kept, out);
}

bool small_core_build(const struct target *target, const struct byte_set *kept, byte_buffer *out)
{
    struct core_stream core;
    small_core_open(target, kept, &(range_set){0}, &core);
    VEC_RESERVE(out, out->count + core.size);
    const bool whole = corefile_read(&core, out->items + out->count, core.size);
    out->count += core.size;
    corefile_close(&core);
    return whole;
}

/* A snapshot as the two files of a stacks-only capture. */

/* Enough to tell a signal trampoline, and the call before a return address. */
enum { CODE_MARGIN = 16 };
enum { CHUNK = 4096 };

static void keep_code_around(const struct target *target, struct recorder *recorder, uint64_t pc)
{
    if (!target_module_at(target, pc))
        return;
    const struct mapping *mapping = mappings_find(&target->mappings, pc);
    if (mapping && mapping->executable && !mapping->writable)
        recorder_keep(recorder, (struct range){MAX(pc - CODE_MARGIN, mapping->start),
                                               MIN(pc + CODE_MARGIN, mapping->end)});
}

/* After a crash these may point nowhere, and only the native unwinder would come upon them. */
static void allow_signal_frame(struct snapshot *snapshot, uint64_t slot)
{
    const struct target *target = snapshot->target;
    uint64_t base;
    struct signal_frame frame;
    if (!signal_frame_at_slot(target, target->threads.items, slot, &base, &frame))
        return;
    sieve_allow(&snapshot->sieve, frame.interrupted.pc);
    sieve_allow(&snapshot->sieve, frame.interrupted.values[target->arch->sp]);
    sieve_allow(&snapshot->sieve, (uint32_t)frame.code);
    sieve_allow(&snapshot->sieve, frame.fault_address);
}

/* Threads share most of their return addresses, so each one is looked into only once. */
struct code_search {
    struct snapshot *snapshot;
    struct recorder *recorder;
    struct addrmap is_trampoline; /* A `bool` for each address in a module that was met. */
};

static void visit_slot(struct code_search *search, uint64_t slot, uint64_t word)
{
    const struct target *target = search->snapshot->target;
    const uint64_t pc = word & ~target->threads.items[0].signature_mask;
    if (!target->modules.count || pc < target->modules.items[0].start ||
        !target_module_at(target, pc))
        return;
    bool *is_trampoline = addrmap_find(&search->is_trampoline, pc);
    if (!is_trampoline) {
        is_trampoline = addrmap_add(&search->is_trampoline, pc, sizeof *is_trampoline);
        *is_trampoline = arch_is_signal_trampoline(target->arch, &target->memory, pc);
        keep_code_around(target, search->recorder, pc);
    }
    if (*is_trampoline)
        allow_signal_frame(search->snapshot, slot);
}

static void visit_stack(struct code_search *search, struct range stack)
{
    const struct memory *memory = &search->snapshot->target->memory;
    const size_t word = memory->word_size;
    uint8_t chunk[CHUNK];
    for (uint64_t start = align_up(stack.start, word), wanted; start < stack.end; start += wanted) {
        wanted = MIN(stack.end - start, CHUNK - start % CHUNK);
        const struct span bytes = {chunk, memory->read(memory->source, start, chunk, wanted)};
        for (size_t at = 0; at + word <= bytes.size; at += word)
            visit_slot(search, start + at, span_uint(bytes, at, word));
    }
}

/* The survey does not unwind native code, so this stands in for the unwinder: it keeps the code
 * that the unwinder would read, and lets the signal frames that it would find pass the sieve. */
static void follow_code_in_use(struct snapshot *snapshot, struct recorder *recorder)
{
    const struct target *target = snapshot->target;
    VEC_EACH (thread, &target->threads) {
        keep_code_around(target, recorder, thread->registers.pc);
        for (size_t i = 0; i < MAX_REGISTERS; i++)
            keep_code_around(target, recorder,
                             thread->registers.values[i] & ~thread->signature_mask);
    }
    struct code_search search = {.snapshot = snapshot, .recorder = recorder};
    VEC_EACH (stack, &snapshot->stacks)
        visit_stack(&search, *stack);
    addrmap_free(&search.is_trampoline);
}

static range_set debugger_ranges(struct snapshot *snapshot)
{
    struct byte_set read = {0};
    struct recorder recorder = {snapshot->target->memory, &read};
    recorder_keep_all(&recorder, &snapshot->stacks);
    follow_code_in_use(snapshot, &recorder);
    const struct target view = target_view(snapshot->target, recorder_memory(&recorder));
    modules_read_link_map(&view);
    const range_set ranges = byte_set_ranges(&read);
    byte_set_free(&read);
    return ranges;
}

/* Fills `withheld` and `threads`, whose registers then live in the arena. */
static void withhold_data(struct snapshot *snapshot, range_set *withheld, thread_list *threads,
                          struct arena *arena)
{
    const struct target *target = snapshot->target;
    sieve_allow_threads(&snapshot->sieve);
    VEC_EACH (stack, &snapshot->stacks)
        sieve_memory(&snapshot->sieve, &snapshot->kept, *stack, withheld);
    ranges_normalize(&snapshot->sieve.frozen_frames);
    AUTO_VEC range_set batch = {0}, frames = {0};
    for (size_t position = 0; snapshot->sieve.frozen_frames.count &&
                              byte_set_next(&snapshot->kept, &position, &batch);) {
        frames.count = 0;
        ranges_intersect(&batch, &snapshot->sieve.frozen_frames, &frames);
        VEC_EACH (range, &frames)
            sieve_memory(&snapshot->sieve, &snapshot->kept, *range, withheld);
    }
    ranges_normalize(withheld);
    VEC_EACH (thread, &target->threads) {
        const uint64_t words = sieve_registers(&snapshot->sieve, &snapshot->kept, thread);
        VEC_PUSH(threads, thread_withholding(target->arch, *thread, words, arena));
    }
}

struct content snapshot_core(struct snapshot *snapshot, bool with_data)
{
    struct target view = *snapshot->target;
    struct arena arena = {0};
    AUTO_VEC thread_list threads = {0};
    snapshot->withholding =
        (struct withholding){.source = view.memory, .withheld = &snapshot->withheld};
    AUTO_VEC range_set for_debuggers = debugger_ranges(snapshot);
    view.named_mapping = snapshot->sieve.voucher.named_mapping;
    if (!with_data) {
        withhold_data(snapshot, &snapshot->withheld, &threads, &arena);
        view.threads = threads;
        view.memory = withholding_memory(&snapshot->withholding);
    }
    sieve_free(&snapshot->sieve);
    small_core_open(&view, &snapshot->kept, &for_debuggers, &snapshot->core);
    arena_free(&arena);
    return (struct content){
        .stream = {corefile_read, &snapshot->core, snapshot->core.size, .from_memory = true}};
}

void snapshot_sidecar(const struct snapshot *snapshot, byte_buffer *out)
{
    sidecar_of_target(snapshot->target, snapshot->tables, &snapshot->kept, out);
}
