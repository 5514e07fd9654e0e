/* The maps that say which stack slots of a frame of generated code hold oops and saved registers.
 * Only stubs and native wrappers are asked about, and all the maps of one of those agree. */
#pragma once

#include "hotspot/vm.h"

/* Locations count in slots of this many bytes from a frame's sp, on every CPU. */
enum { STACK_SLOT_SIZE = 4 };

/* The address at which a runtime stub's frame saved a register, by HotSpot's number; or 0. */
uint64_t oop_map_saved_register(struct vm *vm, uint64_t blob, uint64_t sp, uint32_t number);

/* The address of a native wrapper's handle to its receiver, or 0. */
uint64_t oop_map_receiver(struct vm *vm, uint64_t nmethod, uint64_t sp);
