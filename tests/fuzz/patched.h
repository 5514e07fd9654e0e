/* A real JVM's capture with a few bytes changed. Changing a file at random would seldom hit what
 * the decoder reads, so an input is a list of patches to exactly those places.
 *
 * FUZZ_JVMS names the captures, with colons between them. */
#pragma once

#include "core/core_file.h"
#include "fuzz.h"

#include "base/addrmap.h"

enum { MAX_JVMS = 16, MAX_PATCHES = 32, PATCH_SIZE = 12, THREADS_AT_ONCE = 6 };

struct patched {
    struct target *target;
    struct vm_tables *tables;
    struct memory original;
    address_list *noting; /* Where to note the addresses that are read, or NULL. */
    struct addrmap noted;
    struct patch {
        uint64_t address, value;
        size_t width;
    } patches[MAX_PATCHES];
    size_t patch_count;
};

static inline size_t patched_read(void *source, uint64_t address, void *out, size_t size)
{
    struct patched *jvm = source;
    const size_t got = jvm->original.read(jvm->original.source, address, out, size);
    if (jvm->noting && got && !addrmap_find(&jvm->noted, address)) {
        addrmap_add(&jvm->noted, address, 0);
        VEC_PUSH(jvm->noting, address);
    }
    for (const struct patch *patch = jvm->patches; patch < jvm->patches + jvm->patch_count; patch++)
        for (size_t i = 0; patch->address + 8 - address < got + 8 && i < patch->width; i++)
            if (patch->address + i - address < got)
                ((uint8_t *)out)[patch->address + i - address] = (uint8_t)(patch->value >> 8 * i);
    return got;
}

/* The capture that the input's first byte picks. */
static inline struct patched *patched_pick(struct cursor *input, size_t *index)
{
    static struct patched jvms[MAX_JVMS];
    static size_t count;
    for (char *paths = count ? NULL : getenv("FUZZ_JVMS"), *path;
         count < MAX_JVMS && (path = strsep(&paths, ":")); count++) {
        struct patched *jvm = &jvms[count];
        struct error error;
        if (!(jvm->target = target_open_core(path, NULL, &error)))
            abort();
        jvm->tables = vm_tables_load(jvm->target);
        jvm->original = jvm->target->memory;
        jvm->target->memory.read = patched_read;
        jvm->target->memory.source = jvm;
    }
    if (!count)
        abort();
    *index = cursor_uint(input, 1) % count;
    jvms[*index].patch_count = 0;
    return &jvms[*index];
}

/* Each patch sets a place to a number, to another place's contents, or to the address of one. */
static inline void patched_apply(struct patched *jvm, struct cursor *input,
                                 const address_list *places)
{
    while (places->count && jvm->patch_count < MAX_PATCHES &&
           cursor_remaining(input) >= PATCH_SIZE) {
        const uint64_t address = places->items[cursor_uint(input, 3) % places->count];
        const uint64_t kind = cursor_uint(input, 1);
        uint64_t value = cursor_uint(input, 8);
        const uint64_t other = places->items[value % places->count];
        if (kind / 4 % 4 == 1)
            value = memory_word_or_zero(&jvm->original, other);
        else if (kind / 4 % 4 == 2)
            value = other;
        else if (kind / 4 % 4 == 3)
            value = memory_word_or_zero(&jvm->original, address) + (uint64_t)(int8_t)value;
        jvm->patches[jvm->patch_count++] = (struct patch){address, value, (size_t)1 << kind % 4};
    }
}

/* Reports a few threads from `first` on. */
static inline void patched_report(const struct patched *jvm, const struct vm_tables *tables,
                                  size_t first, uint64_t style)
{
    const thread_list all = jvm->target->threads;
    jvm->target->threads.items += first;
    jvm->target->threads.count = MIN(THREADS_AT_ONCE, all.count - first);
    fuzz_report(jvm->target, tables, style, false);
    jvm->target->threads = all;
}
