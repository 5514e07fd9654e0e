#include "snapshot/link_map.h"

#include <elf.h>

enum { MAX_PROGRAM_HEADERS = 256, MAX_DYNAMIC_ENTRIES = 1024, MAX_LIBRARIES = 10000 };

/* The words of <link.h>'s structures, as far as they are public. */
enum { DEBUG_VERSION, DEBUG_MAP, DEBUG_BREAK, DEBUG_STATE, DEBUG_LINKER_BASE, DEBUG_WORDS };
enum { MAP_BIAS, MAP_NAME, MAP_DYNAMIC, MAP_NEXT, MAP_PREVIOUS, MAP_WORDS };

static void read_words(const struct memory *memory, uint64_t address, uint64_t *out, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = memory_word_or_zero(memory, address + i * memory->word_size);
}

/* The executable's PT_DYNAMIC; 0 if it has none. */
static uint64_t find_dynamic(const struct target *target)
{
    const struct memory *memory = &target->memory;
    const uint64_t headers = target_auxv(target, AT_PHDR);
    const struct module *executable = target_module_at(target, headers);
    const uint64_t count = MIN(target_auxv(target, AT_PHNUM), MAX_PROGRAM_HEADERS);
    for (uint64_t i = 0; executable && i < count; i++) {
        const uint64_t header = headers + i * target_auxv(target, AT_PHENT);
        /* p_vaddr is the third word in both classes. */
        if (memory_uint_or_zero(memory, header, 4) == PT_DYNAMIC)
            return executable->bias + memory_word_or_zero(memory, header + 2 * memory->word_size);
    }
    return 0;
}

/* Reads the whole table, as a debugger does. */
static uint64_t find_debug(const struct memory *memory, uint64_t dynamic)
{
    uint64_t debug = 0;
    for (size_t i = 0; dynamic && i < MAX_DYNAMIC_ENTRIES; i++) {
        uint64_t entry[2];
        read_words(memory, dynamic + i * 2 * memory->word_size, entry, ARRAY_SIZE(entry));
        if (entry[0] == DT_DEBUG)
            debug = entry[1];
        if (entry[0] == DT_NULL)
            break;
    }
    return debug;
}

void link_map_visit(const struct target *target)
{
    const struct memory *memory = &target->memory;
    const uint64_t address = find_debug(memory, find_dynamic(target));
    if (!address)
        return;
    uint64_t debug[DEBUG_WORDS], map[MAP_WORDS];
    read_words(memory, address, debug, DEBUG_WORDS);
    map[MAP_NEXT] = debug[DEBUG_MAP];
    for (size_t i = 0; map[MAP_NEXT] && i < MAX_LIBRARIES; i++) {
        char name[PATH_MAX];
        read_words(memory, map[MAP_NEXT], map, MAP_WORDS);
        memory_string(memory, map[MAP_NAME], name, sizeof name);
    }
}
