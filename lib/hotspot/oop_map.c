#include "hotspot/oop_map.h"

enum { MAX_MAP_ENTRIES = 4096 };

struct map_reader {
    struct vm *vm;
    struct vm_stream stream;
    uint64_t remaining;
};

struct map_entry {
    uint64_t type;
    bool on_stack;
    uint64_t offset;         /* From sp. */
    uint32_t saved_register; /* If that is its type. */
};

static struct map_reader open_first_map(struct vm *vm, uint64_t blob)
{
    const uint64_t set = vm_get(vm, OOP_MAPS, blob);
    uint64_t map, data;
    if (!set)
        return (struct map_reader){0};
    if (vm_has(vm, OOP_MAP_SET_COUNT)) {
        map = set + vm_value(vm, OOP_MAP_SET_SIZE) +
              vm_get(vm, OOP_MAP_SET_COUNT, set) * vm_value(vm, OOP_MAP_PAIR_SIZE);
        data = map + vm_value(vm, OOP_MAP_SIZE);
    } else {
        map = memory_word_or_zero(vm->memory, vm_get(vm, OOP_MAP_LIST, set));
        data = vm_get(vm, OOP_MAP_DATA, map);
    }
    return (struct map_reader){
        vm, {.vm = vm, .position = data}, MIN(vm_get(vm, OOP_MAP_COUNT, map), MAX_MAP_ENTRIES)};
}

static bool next_entry(struct map_reader *reader, struct map_entry *out)
{
    if (!reader->remaining)
        return false;
    reader->remaining--;
    struct vm *vm = reader->vm;
    const uint64_t type_bits = vm_value(vm, OOP_MAP_TYPE_BITS) & 15;
    const uint32_t value = vm_stream_unsigned(&reader->stream);
    const uint32_t place = value >> type_bits;
    const uint64_t first_slot = vm_get(vm, FIRST_STACK_REGISTER, 0);
    *out = (struct map_entry){.type = value ^ place << type_bits,
                              .on_stack = place >= first_slot,
                              .offset = (place - first_slot) * STACK_SLOT_SIZE};
    if (out->type == vm_value(vm, OOP_MAP_SAVED) || out->type == vm_value(vm, OOP_MAP_DERIVED))
        out->saved_register = vm_stream_unsigned(&reader->stream);
    return !reader->stream.failed;
}

uint64_t oop_map_saved_register(struct vm *vm, uint64_t blob, uint64_t sp, uint32_t number)
{
    struct map_reader reader = open_first_map(vm, blob);
    for (struct map_entry entry; next_entry(&reader, &entry);)
        if (entry.on_stack && entry.type == vm_value(vm, OOP_MAP_SAVED) &&
            entry.saved_register == number)
            return sp + entry.offset;
    return 0;
}

/* A wrapper lays out its handles in the order of the arguments. */
uint64_t oop_map_receiver(struct vm *vm, uint64_t nmethod, uint64_t sp)
{
    uint64_t lowest = UINT64_MAX;
    struct map_reader reader = open_first_map(vm, nmethod);
    for (struct map_entry entry; next_entry(&reader, &entry);)
        if (entry.on_stack && entry.type == vm_value(vm, OOP_MAP_OOP))
            lowest = MIN(lowest, entry.offset);
    return lowest == UINT64_MAX ? 0 : sp + lowest;
}
