/* The values that a compiler records in a scope stream, so that a frame can be deoptimized. */
#pragma once

#include "hotspot/vm.h"

enum scope_value_kind {
    VALUE_OTHER,
    VALUE_ON_STACK,    /* `number` is the slot. */
    VALUE_IN_REGISTER, /* `number` is HotSpot's for the register. */
    VALUE_CONSTANT,    /* `number` is the index in the oop table, from 1. */
    VALUE_UNALLOCATED, /* `number` is the id of an object that was replaced by its fields. */
};

/* A reference, unless its kind is VALUE_OTHER. */
struct scope_value {
    enum scope_value_kind kind;
    uint32_t number;
    bool narrow;
};

/* Fails the stream at a value of unknown length. */
struct scope_value scope_value_read(struct vm *vm, struct vm_stream *stream);

/* The mirror of an unallocated object's class, from the list of such objects at `objects`. */
struct scope_value scope_value_class_of(struct vm *vm, uint64_t objects, uint32_t id);
