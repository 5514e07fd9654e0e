/* A snapshot as the two files of a stacks-only capture. */
#include "snapshot/snapshot.h"

#include "snapshot/describe.h"
#include "snapshot/recorder.h"
#include "snapshot/small_core.h"
#include "target/discover.h"

/* Enough to tell a signal trampoline, and the call before a return address. */
enum { CODE_MARGIN = 16 };

static void keep_code_around(const struct target *target, struct recorder *recorder, uint64_t pc)
{
    if (!target_module_at(target, pc))
        return;
    const struct mapping *mapping = mappings_find(&target->mappings, pc);
    if (mapping && mapping->executable && !mapping->writable)
        recorder_keep(recorder, (struct range){MAX(pc - CODE_MARGIN, mapping->start),
                                               MIN(pc + CODE_MARGIN, mapping->end)});
}

/* The survey does not unwind native code, so this stands in for the unwinder's reads of it. */
static void keep_code_in_use(const struct snapshot *snapshot, struct recorder *recorder)
{
    const struct target *target = snapshot->target;
    const uint8_t word = target->arch->word_size;
    VEC_EACH (thread, &target->threads) {
        keep_code_around(target, recorder, thread->registers.pc);
        for (size_t i = 0; i < MAX_REGISTERS; i++)
            keep_code_around(target, recorder,
                             thread->registers.values[i] & ~thread->signature_mask);
    }
    const uint64_t signature = target->threads.items[0].signature_mask;
    VEC_EACH (stack, &snapshot->stacks)
        for (uint64_t at = align_up(stack->start, word); at < stack->end; at += word)
            keep_code_around(target, recorder,
                             memory_word_or_zero(&target->memory, at) & ~signature);
}

static range_set debugger_ranges(const struct snapshot *snapshot)
{
    struct recorder recorder = {.source = snapshot->target->memory};
    recorder_keep_all(&recorder, &snapshot->stacks);
    keep_code_in_use(snapshot, &recorder);
    struct target view = *snapshot->target;
    view.memory = recorder_memory(&recorder);
    modules_read_link_map(&view);
    return recorder_finish(&recorder);
}

void snapshot_core(const struct snapshot *snapshot, byte_buffer *out)
{
    const struct target *target = snapshot->target;
    struct small_core core = {.kept = &snapshot->kept, .for_debuggers = debugger_ranges(snapshot)};
    echoes_find(&snapshot->private_text, &target->memory, &snapshot->stacks, &core.left_out);
    small_core_build(target, &core, out);
    VEC_FREE(&core.left_out);
    VEC_FREE(&core.for_debuggers);
}

void snapshot_sidecar(const struct snapshot *snapshot, byte_buffer *out)
{
    sidecar_of_target(snapshot->target, snapshot->tables, snapshot->target->capture.id,
                      &snapshot->kept, out);
}
