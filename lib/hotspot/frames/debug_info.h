/* Where generated code keeps values, as its compiler has recorded: the ScopeValues of a scope
 * stream (code/debugInfo.hpp), and the OopMaps (compiler/oopMap.hpp). */
#pragma once

#include "hotspot/vm/code_cache.h"

/* VMRegImpl::stack_slot_size: a location counts in these from a frame's sp, on every CPU. */
enum { STACK_SLOT_SIZE = 4 };

/* A ScopeValue. Those of the kinds before VALUE_BITS are references. */
struct scope_value {
    enum scope_value_kind {
        VALUE_OTHER,       /* The compiler has dropped it, or it is no value of the program. */
        VALUE_ON_STACK,    /* `number` is the slot. */
        VALUE_IN_REGISTER, /* `number` is the VMReg. */
        VALUE_CONSTANT,    /* `number` is the index in the nmethod's oop table, from 1. */
        VALUE_UNALLOCATED, /* `number` is the id of a scalar-replaced ObjectValue. */
        VALUE_BITS,        /* A constant primitive, in `bits`. */
        VALUE_BITS_ON_STACK,
        VALUE_BITS_IN_REGISTER,
    } kind;
    uint32_t number;
    bool narrow; /* It takes 32 bits. */
    uint64_t bits;
};

/* As ScopeValue::read_from. Fails the stream at a value of unknown length. */
struct scope_value scope_value_read(struct vm *vm, struct vm_stream *stream);
/* The mirror of an ObjectValue's class, from a PcDesc's list of them at `objects`. */
struct scope_value scope_value_class_of(struct vm *vm, uint64_t objects, uint32_t id);

/* The address at which a RuntimeStub's frame at `sp` saved the VMReg `number`, or 0. */
uint64_t oop_map_saved_register(struct vm *vm, uint64_t blob, uint64_t sp, uint32_t number);
/* The address of the handle to the receiver in a native wrapper's frame at `sp`, or 0. */
uint64_t oop_map_receiver(struct vm *vm, uint64_t nmethod, uint64_t sp);

typedef VEC(struct scope_value) scope_value_list;

/* Replaces `out` by the stack slots and registers that hold references in a frame that stands at
 * the return address `pc`. False if the pc has no OopMap. */
bool oop_map_references(struct vm *vm, const struct blob *blob, uint64_t pc, scope_value_list *out);
