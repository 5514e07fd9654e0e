/* Kernels before 3.7 and some dumpers list no files. The dynamic linker's own list has them. */
#include "target/module_state.h"

#include <limits.h>

/* The members of `struct link_map`, in words. */
enum { LINK_BIAS, LINK_NAME, LINK_DYNAMIC, LINK_NEXT };
enum { MAX_DYNAMIC_ENTRIES = 1024, MAX_MAPPINGS_TO_HEADER = 16 };

/* The nearest mapping at or below the address that starts with an ELF header; else 0. */
static uint64_t header_below(const struct target *target, uint64_t address)
{
    const struct memory *memory = &target->module_store->sources.memory;
    const size_t below = VEC_COUNT_UP_TO(&target->mappings, start, address);
    for (size_t i = 1; i <= MIN(below, MAX_MAPPINGS_TO_HEADER); i++) {
        char magic[SELFMAG];
        const uint64_t start = target->mappings.items[below - i].start;
        if (memory_read(memory, start, magic, SELFMAG) && memcmp(magic, ELFMAG, SELFMAG) == 0)
            return start;
    }
    return 0;
}

static void add_executable(struct target *target)
{
    const struct module_sources *sources = &target->module_store->sources;
    const struct mapping *first = mappings_find(&target->mappings, target_auxv(target, AT_PHDR));
    char path[PATH_MAX];
    const char *name = target->process.name ? target->process.name : "executable";
    if (memory_string(&sources->memory, target_auxv(target, AT_EXECFN), path, sizeof path))
        name = path;
    if (first)
        modules_add(target, name, first->start);
}

static uint64_t first_link(const struct target *target, const struct module *executable)
{
    const struct memory *memory = &target->module_store->sources.memory;
    const struct module_state *state = executable->state;
    const struct elf_segment *dynamic = elf_file_segment(
        state->mapped.segments.count ? &state->mapped : &state->images[IMAGE_FILE].elf, PT_DYNAMIC);
    const uint64_t word = memory->word_size;
    for (uint64_t i = 0; dynamic && i < MAX_DYNAMIC_ENTRIES; i++) {
        const uint64_t entry = executable->bias + dynamic->address + i * 2 * word;
        const uint64_t tag = memory_word_or_zero(memory, entry);
        if (tag == DT_NULL)
            break;
        if (tag == DT_DEBUG) /* `r_map` is the second word of `struct r_debug`. */
            return memory_word_or_zero(memory, memory_word_or_zero(memory, entry + word) + word);
    }
    return 0;
}

void modules_from_link_map(struct target *target)
{
    add_executable(target);
    const struct memory *memory = &target->module_store->sources.memory;
    const uint64_t word = memory->word_size, vdso = target_auxv(target, AT_SYSINFO_EHDR);
    uint64_t link = target->modules.count ? first_link(target, &target->modules.items[0]) : 0;
    /* The first link is the executable's. */
    for (size_t i = 0; link && i < MAX_MODULES; i++) {
        link = memory_word_or_zero(memory, link + LINK_NEXT * word);
        const uint64_t bias = memory_word_or_zero(memory, link + LINK_BIAS * word);
        const uint64_t dynamic = memory_word_or_zero(memory, link + LINK_DYNAMIC * word);
        const uint64_t name = memory_word_or_zero(memory, link + LINK_NAME * word);
        /* Only in a prelinked library do the start and the bias differ. */
        const struct mapping *first = mappings_find(&target->mappings, bias);
        const uint64_t start = first && first->start == bias ? bias : header_below(target, dynamic);
        char path[PATH_MAX];
        if (link && start != vdso && memory_string(memory, name, path, sizeof path) && path[0])
            modules_add(target, path, start);
    }
}
