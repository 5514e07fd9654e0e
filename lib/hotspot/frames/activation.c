#include "hotspot/frames/activation.h"

#include "hotspot/objects/stack_chunk.h"

static bool read_register(struct jvm *jvm, const struct activation *activation, uint32_t number,
                          size_t width, uint64_t *out)
{
    const uint64_t saved =
        oop_map_saved_register(&jvm->vm, activation->callee_blob, activation->callee_sp, number);
    if (saved)
        return memory_uint(jvm->vm.memory, saved, width, out);
    if (number != jvm->abi->fp_number)
        return false;
    if (activation->home.chunk)
        return memory_uint(jvm->vm.memory, activation->fp, width, out);
    *out = width == NARROW_SIZE ? (uint32_t)activation->fp : activation->fp;
    return true;
}

bool activation_read(struct jvm *jvm, const struct activation *activation, struct scope_value value,
                     uint64_t *out)
{
    const struct vm *vm = &jvm->vm;
    const uint64_t number = value.number;
    const size_t width = value.narrow ? NARROW_SIZE : vm->word;
    *out = 0;
    switch (value.kind) {
    case VALUE_ON_STACK:
    case VALUE_BITS_ON_STACK:
        return memory_uint(vm->memory, activation->sp + number * STACK_SLOT_SIZE, width, out);
    case VALUE_IN_REGISTER:
    case VALUE_BITS_IN_REGISTER:
        return read_register(jvm, activation, value.number, width, out);
    case VALUE_CONSTANT:
        return !number || memory_word(vm->memory, activation->oops + (number - 1) * vm->word, out);
    case VALUE_BITS:
        *out = value.bits;
        return true;
    default:
        return false;
    }
}

uint64_t activation_object(struct jvm *jvm, const struct activation *activation,
                           struct scope_value value, uint64_t bits, bool locked)
{
    const struct oop_home *home = &activation->home;
    if (!bits || value.kind >= VALUE_BITS)
        return 0;
    /* A collector mends code no later than its frames on a stack, but apart from frozen ones. */
    if (value.kind == VALUE_CONSTANT)
        return oop_from_frame(jvm->heap, home->chunk ? &(struct oop_home){0} : home, bits, false,
                              locked);
    return oop_from_frame(jvm->heap, home, bits,
                          value.narrow || stack_chunk_is_narrow(jvm->heap, home->chunk), locked);
}
