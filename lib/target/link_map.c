/* Kernels before 3.7 and some dumpers list no files. The dynamic linker's own list has them. */
#include "target/module_state.h"

#include <limits.h>

/* The public members of `struct link_map` and `struct r_debug`, in words. Each has five. */
enum { LINK_BIAS, LINK_NAME, LINK_DYNAMIC, LINK_NEXT, DEBUG_MAP = 1, STRUCT_WORDS = 5 };
enum { MAX_DYNAMIC_ENTRIES = 1024, MAX_MAPPINGS_TO_HEADER = 16 };

struct link {
    uint64_t words[STRUCT_WORDS];
    char path[PATH_MAX];
    size_t count;
};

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

static void read_words(const struct memory *memory, uint64_t address, uint64_t out[STRUCT_WORDS])
{
    for (size_t i = 0; i < STRUCT_WORDS; i++)
        out[i] = address ? memory_word_or_zero(memory, address + i * memory->word_size) : 0;
}

/* It reads the whole dynamic table, as a debugger does. */
static uint64_t first_link(const struct target *target, const struct memory *memory)
{
    const struct module *executable = target_module_at(target, target_auxv(target, AT_PHDR));
    if (!executable)
        return 0;
    const struct module_state *state = executable->state;
    const struct elf_segment *dynamic = elf_file_segment(
        state->mapped.segments.count ? &state->mapped : &state->images[IMAGE_FILE].elf, PT_DYNAMIC);
    uint64_t debug = 0, tag = DT_DEBUG, words[STRUCT_WORDS];
    for (uint64_t i = 0; dynamic && tag != DT_NULL && i < MAX_DYNAMIC_ENTRIES; i++) {
        const uint64_t entry = executable->bias + dynamic->address + i * 2 * memory->word_size;
        const uint64_t value = memory_word_or_zero(memory, entry + memory->word_size);
        tag = memory_word_or_zero(memory, entry);
        debug = tag == DT_DEBUG ? value : debug;
    }
    read_words(memory, debug, words);
    return words[DEBUG_MAP];
}

/* Moves on to the next link; false after the last. */
static bool read_link(const struct memory *memory, struct link *link)
{
    if (!link->words[LINK_NEXT] || link->count++ == MAX_MODULES)
        return false;
    read_words(memory, link->words[LINK_NEXT], link->words);
    if (!memory_string(memory, link->words[LINK_NAME], link->path, sizeof link->path))
        link->path[0] = '\0';
    return true;
}

void modules_read_link_map(const struct target *target)
{
    struct link link = {.words[LINK_NEXT] = first_link(target, &target->memory)};
    while (read_link(&target->memory, &link))
        continue;
}

void modules_from_link_map(struct target *target)
{
    add_executable(target);
    const struct memory *memory = &target->module_store->sources.memory;
    struct link link = {.words[LINK_NEXT] = first_link(target, memory)};
    read_link(memory, &link); /* The executable's. */
    while (read_link(memory, &link)) {
        /* Only in a prelinked library do the start and the bias differ. */
        const uint64_t bias = link.words[LINK_BIAS];
        const struct mapping *first = mappings_find(&target->mappings, bias);
        const uint64_t start =
            first && first->start == bias ? bias : header_below(target, link.words[LINK_DYNAMIC]);
        if (link.path[0] && start != target_auxv(target, AT_SYSINFO_EHDR))
            modules_add(target, link.path, start);
    }
}
