#include "native/native.h"

#include "base/text.h"
#include "native/dw/cfi.h"
#include "native/dw/lines.h"
#include "native/symbols/symbols.h"
#include "native/unwind/unwind.h"

#include <libelf.h>

/* With the demangler's and the modules that are rebuilt from memory, these keep a small input under
 * 1 GiB and 5 s. One module gets half of each. */
enum { MAX_TABLE_BYTES = 256 * MIB, MAX_EFFORT = 1 << 26 };
static const struct allowance FOR_ALL_DWARF = {.bytes = 512 * MIB, .microseconds = 3000000};

struct description {
    size_t count;
    struct source_frame frames[];
};

static void describe_afresh(struct native *native, uint64_t pc, bool interrupted, bool with_lines,
                            struct arena *arena, frame_list *frames)
{
    struct source_frame frame = {.kind = FRAME_NATIVE, .pc = pc};
    uint64_t address = pc - !interrupted;
    struct native_module *module = native_module_at(native, address);
    if (!module) {
        VEC_PUSH(frames, frame);
        return;
    }
    /* Nothing called a signal trampoline: its return address is its first instruction. */
    const struct cfi_rule *rule = cfi_rule_at(module, address);
    if (rule->is_signal_frame ||
        ((!rule->found || module->mapped->path[0] == '[') &&
         arch_is_signal_trampoline(native->target->arch, &native->target->memory, pc)))
        address = pc;
    if (!module->path_in_report)
        module->path_in_report = arena_strdup(arena, module->mapped->path);
    frame.module = module->path_in_report;
    struct symbol symbol;
    const bool is_named = symbols_find(module, address, &symbol);
    frame.function = is_named ? demangle_name(&native->demangler, arena, symbol.name) : NULL;
    frame.offset = pc - (is_named ? symbol.start : module->mapped->start);
    lines_expand(module, address, with_lines, frame, arena, frames);
}

static void describe(void *self, uint64_t pc, bool interrupted, bool with_lines,
                     struct arena *arena, frame_list *frames)
{
    struct native *native = self;
    with_lines |= native->options.lines;
    struct addrmap *cache = &native->described[with_lines][interrupted];
    const struct description *known = addrmap_find(cache, pc);
    if (known) {
        for (size_t i = 0; i < known->count; i++)
            VEC_PUSH(frames, known->frames[i]);
        return;
    }
    const size_t first = frames->count;
    describe_afresh(native, pc, interrupted, with_lines, arena, frames);
    const size_t size = (frames->count - first) * sizeof *frames->items;
    struct description *added = addrmap_add(cache, pc, sizeof *added + size);
    added->count = frames->count - first;
    memcpy(added->frames, frames->items + first, size);
}

static void list_modules(void *self, struct arena *arena, module_summary_list *out)
{
    const struct native *native = self;
    for (size_t i = 0; i < native->target->modules.count; i++) {
        const struct module *mapped = native->modules[i].mapped;
        AUTO_FREE char *id = hex_text(mapped->build_id);
        struct module_summary listed = {.path = arena_strdup(arena, mapped->path),
                                        .build_id = id[0] ? arena_strdup(arena, id) : NULL,
                                        .start = mapped->start,
                                        .end = mapped->end};
        symbols_explain(&native->modules[i], arena, &listed);
        VEC_PUSH(out, listed);
    }
}

static const char *name_type(void *self, const char *mangled, struct arena *arena)
{
    static const char PREFIX[] = "typeinfo name for ";
    struct native *native = self;
    AUTO_FREE char *symbol = xasprintf("_ZTS%s", mangled);
    const char *name = demangle_name(&native->demangler, arena, symbol);
    return name && starts_with(name, PREFIX) ? name + strlen(PREFIX) : mangled;
}

struct unwinder *native_open(const struct target *target, const struct native_options *options)
{
    elf_version(EV_CURRENT);
    struct native *native = xcalloc(1, sizeof *native);
    native->unwinder = (struct unwinder){unwind_frame, describe, list_modules, name_type, native};
    native->target = target;
    native->options = *options;
    native->cfi = cfi_open(target->modules.count);
    native->bytes_left = MAX_TABLE_BYTES;
    native->effort_left = MAX_EFFORT;
    native->sandboxes_left = FOR_ALL_DWARF;
    native->modules = xcalloc(target->modules.count + 1, sizeof *native->modules);
    for (size_t i = 0; i < target->modules.count; i++) {
        native->modules[i].native = native;
        native->modules[i].mapped = &target->modules.items[i];
    }
    return &native->unwinder;
}

static void close_module(struct native_module *module)
{
    sandbox_close(module->own_lines);
    sandbox_close(module->other_lines);
    symbols_close(module);
    native_module_close_files(module);
}

void native_close(struct unwinder *unwinder)
{
    if (!unwinder)
        return;
    struct native *native = unwinder->self;
    for (size_t i = 0; i < native->target->modules.count; i++)
        close_module(&native->modules[i]);
    free(native->modules);
    cfi_close(native->cfi);
    sandbox_close(native->demangler.sandbox);
    for (size_t interrupted = 0; interrupted < 2; interrupted++) {
        addrmap_free(&native->layouts[interrupted]);
        addrmap_free(&native->described[false][interrupted]);
        addrmap_free(&native->described[true][interrupted]);
    }
    VEC_EACH (bytes, &native->unpacked)
        free(*bytes);
    VEC_FREE(&native->unpacked);
    debuginfod_close(native->debuginfod);
    arena_free(&native->arena);
    free(native);
}
