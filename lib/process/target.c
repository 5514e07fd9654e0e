#include "process/module_state.h"

void target_close(struct target *target)
{
    if (!target)
        return;
    module_store_close(target->module_store);
    if (target->close_source)
        target->close_source(target->source);
    VEC_FREE(&target->threads);
    VEC_FREE(&target->mappings);
    VEC_FREE(&target->modules);
    activity_free(&target->activity);
    capture_note_free(&target->capture);
    diagnostics_free(&target->diagnostics);
    arena_free(&target->arena);
    free(target);
}

uint64_t target_auxv(const struct target *target, uint64_t type)
{
    struct cursor cursor = cursor_at(target->auxv, 0);
    for (uint64_t found; (found = cursor_uint(&cursor, target->arch->word_size)) != AT_NULL;) {
        const uint64_t value = cursor_uint(&cursor, target->arch->word_size);
        if (found == type)
            return value;
    }
    return 0;
}

static void warn_of_modules(const struct target *target, struct diagnostics *diagnostics)
{
    const struct module *doubted = NULL;
    size_t count = 0;
    VEC_EACH (module, &target->modules) {
        if (module->state->warning)
            diagnostics_warn(diagnostics, "%s", module->state->warning);
        doubted = !doubted && module->state->in_doubt ? module : doubted;
        count += module->state->in_doubt;
    }
    if (doubted)
        diagnostics_warn(
            diagnostics,
            "%s%s not fully verified: the core has too little of the code to compare, and "
            "no build id (see --explain)",
            lbasename(doubted->path),
            count > 1 ? arena_printf(&diagnostics->arena,
                                     " and %zu more of this machine's files are", count - 1)
                      : " on this machine is");
}

void target_describe(const struct target *target, struct arena *arena,
                     struct process_identity *process, struct diagnostics *diagnostics)
{
    *process = target->process;
    process->name = arena_strdup(arena, target->process.name);
    process->arch = target->arch->name;
    diagnostics_merge(diagnostics, &target->diagnostics);
    warn_of_modules(target, diagnostics);
}

struct module *target_module_at(const struct target *target, uint64_t address)
{
    const size_t below = VEC_COUNT_UP_TO(&target->modules, start, address);
    return below && address < target->modules.items[below - 1].end
               ? &target->modules.items[below - 1]
               : NULL;
}
