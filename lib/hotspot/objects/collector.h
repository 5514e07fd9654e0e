/* Which garbage collector runs, and what it is doing to objects at this instant. All that the
 * readers of objects know of a collector is its row in the table in collector.c. */
#pragma once

#include "hotspot/objects/heap_use.h"
#include "hotspot/objects/zgc.h"

/* What a forwarding pointer in a mark word means. */
enum gc_motion {
    GC_STILL,      /* There is none. ZGC keeps its own in tables. */
    GC_COPYING,    /* A pause copies objects. The old copy stays whole; the new may be unfilled. */
    GC_EVACUATING, /* The new copy is filled first, and the program then writes only to it. */
    GC_SLIDING,    /* A full collection: a reference may lead to where its object is not yet. */
};

struct collector {
    const char *name;
    enum vm_item flag; /* The -XX flag that selects it. */
    enum gc_motion outside_pause, in_young_pause, in_full_pause;
    /* References are ZGC's coloured pointers, and the heap is not one reserved range. */
    bool colours_pointers;
    /* A young pause may count its progress through an objArrayOop in the new copy's length. */
    bool borrows_new_length;
    /* The performance counters sun.gc.collector.1 are of full collections, and of nothing else. */
    bool counts_full_collections;
    void (*measure)(struct heap_meter *meter); /* For `heap_use_read`. */
};

struct gc {
    const struct collector *collector; /* Never NULL; its name is NULL if there is no heap yet. */
    bool in_pause;                     /* CollectedHeap::_is_stw_gc_active */
    enum gc_motion motion;
    struct range reserved; /* Empty if pointers are coloured. */
    struct zgc zgc;        /* Only if they are. */
};

/* Cannot fail: where the JVM does not say which kind of pause it is in, it is taken for full. */
void gc_read(struct vm *vm, struct gc *out);

/* CollectedHeap::_reserved, with no other read. Empty if it is unknown or `tables` is NULL. */
struct range gc_reserved_range(const struct target *target, const struct vm_tables *tables);
