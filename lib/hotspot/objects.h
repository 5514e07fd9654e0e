/* Private to the files behind heap.h: their shared state, and how they read Java objects.
 *
 * An object is the address of a copy that can be read and has a sane class, or 0. Every function
 * takes 0 and gives 0, NULL or false for it, so a chain of fields needs one check, at its end. */
#pragma once

#include "base/addrmap.h"
#include "hotspot/heap.h"
#include "hotspot/zgc.h"

enum java_field {
#define JAVA_FIELD(id, class_name, name) JF_##id,
#include "hotspot/java_fields.def"
#undef JAVA_FIELD
    JAVA_FIELD_COUNT
};

enum collector {
    COLLECTOR_SERIAL,
    COLLECTOR_PARALLEL,
    COLLECTOR_CMS,
    COLLECTOR_G1,
    COLLECTOR_SHENANDOAH,
    COLLECTOR_Z,
    COLLECTOR_EPSILON,
};

enum gc_phase {
    GC_IDLE,
    GC_COPYING, /* A pause that leaves the old copies of objects readable. */
    GC_SLIDING, /* A full collection: a reference may lead to where its object is not yet. */
};

struct compression {
    bool enabled;
    uint64_t base, shift;
};

/* Every read of a field checks the object's class, mostly of one that was just checked. */
struct recent_object {
    uint64_t object;
    struct klass *klass;
};

struct heap {
    struct vm *vm;
    enum collector collector;
    enum gc_phase phase;
    struct range reserved;
    struct zgc zgc;
    struct compression oops, klasses;
    uint64_t header_klass_shift; /* With compact headers; else 0. */
    bool monitor_table;          /* Mark words do not point at monitors. */

    struct recent_object recent[64];
    struct addrmap klass_records; /* Klass to struct klass. */
    struct addrmap modules;       /* java.lang.Module to its text. */
    struct addrmap vthreads;      /* Java id to the one address by which that thread is known. */
    VEC(struct report_lock) frame_locks; /* Scratch space. */
    uint64_t monitors_read;
    bool monitors_cut;
    address_list initializers;    /* The classes whose <clinit> is on some stack. */
    struct addrmap class_of_lock; /* An initialization lock's ObjectMonitor to its Klass, or 0. */
    bool knows_vthread_states;
    bool vthreads_record_timeouts; /* JDK 21.0.2 and earlier have one state for both kinds of park.
                                    */
    enum java_state vthread_states[UINT8_MAX + 1];
};

/* collector.c */

/* Finds the collector and its phase, and puts them in the report. */
void collector_describe(struct heap *heap);

/* oop.c */

enum { MARK_BIASED = 5, MARK_BIAS_BITS = 7 };
enum mark_bits {
    MARK_STACK_LOCKED = 0,
    MARK_UNLOCKED = 1,
    MARK_INFLATED = 2,
    MARK_FORWARDED = 3,
    MARK_BITS = 3,
};

void oop_layout_read(struct heap *heap);
uint64_t oop_mark(const struct heap *heap, uint64_t object);
/* Whether the header shows a lock, or a bias that may be one. */
bool oop_seems_locked(const struct heap *heap, uint64_t object);
/* NULL if there is no sane class. */
struct klass *oop_klass(struct heap *heap, uint64_t object);
/* The same for all copies of an object that is being moved. */
uint64_t oop_identity(struct heap *heap, uint64_t object);
/* The bytes that a reference takes in an object. */
uint64_t oop_size(const struct heap *heap);
/* From a reference in an object. False if it is unreadable or leads nowhere; null is true. */
bool oop_load(struct heap *heap, uint64_t slot, uint64_t *object);
/* From a field of the JVM's own, which holds an oop or else a handle to one. */
uint64_t oop_in_vm_field(struct heap *heap, enum vm_item item, uint64_t base, bool is_handle);
/* Whether the tables declare the field as a handle. */
bool oop_is_handle(const struct heap *heap, enum vm_item item);
/* From a value in a frame, a register, a lock stack or compiled code. */
uint64_t oop_from_frame(struct heap *heap, const struct oop_home *home, uint64_t value, bool narrow,
                        bool locked);

struct java_array {
    uint64_t data, length, element_size;
};

bool oop_array(struct heap *heap, uint64_t object, struct java_array *out);

/* klass.c */

struct klass {
    uint64_t address;
    const char *name; /* NULL if it is unreadable. */
    int32_t layout;   /* The size of an instance, or if negative the shape of an array. */
    bool knows_module;
    const char *module;
    int32_t offsets[JAVA_FIELD_COUNT]; /* 0 until sought; -1 if it has no such field. */
};

/* NULL unless there is a class at the address. */
struct klass *klass_at(struct heap *heap, uint64_t address);
/* Its java.lang.Class. */
uint64_t klass_mirror(struct heap *heap, uint64_t klass);
/* The reverse; 0 for a primitive type. */
uint64_t klass_of_mirror(struct heap *heap, uint64_t mirror);

/* java_fields.c. Reading a field also proves that the object is of the class that declares it. */

/* 0 if the object has no such field. */
uint64_t field_address(struct heap *heap, uint64_t object, enum java_field field);
bool field_uint(struct heap *heap, uint64_t object, enum java_field field, size_t width,
                uint64_t *out);
uint64_t field_object(struct heap *heap, uint64_t object, enum java_field field);
/* The address of a static field that the class itself declares, or 0. Not cached. */
uint64_t field_static_address(struct heap *heap, uint64_t klass, const char *name);

/* java_string.c */

/* A String or a char[] as UTF-8, in the report's arena. */
const char *java_string_text(struct heap *heap, uint64_t object);

/* monitors.c */

/* A lock line about an object. */
struct report_lock monitors_describe_lock(struct heap *heap, enum lock_action action,
                                          uint64_t object);
/* The object that an ObjectMonitor guards. */
uint64_t monitors_object_of(struct heap *heap, uint64_t monitor);
/* The thread's innermost Java frame, or NULL. */
struct report_frame *monitors_top_frame(const struct report_thread *thread);

/* thread_object.c */

/* The JavaThread that a java.lang.Thread names, or 0. */
uint64_t thread_object_vm_thread(struct heap *heap, uint64_t object);
enum java_activity thread_object_activity(struct heap *heap, uint64_t vm_thread);
/* Whether it is a platform thread that has run to its end. */
bool thread_object_has_ended(struct heap *heap, uint64_t object);

/* thread_waits.c. The thread's state and frames must be in place. */

/* `vm_thread` is its own JavaThread, or its carrier's. */
void thread_waits_describe(struct heap *heap, struct report_thread *thread, uint64_t vm_thread);
void thread_waits_describe_unmounted(struct heap *heap, struct report_thread *thread);
/* Once all threads are described: finds those that wait for a class to be initialized. */
void thread_waits_find_classes(struct heap *heap);
/* What it is parked for, or 0. */
uint64_t thread_waits_blocker(struct heap *heap, const struct report_thread *thread);

/* class_init.c */

/* Tells the search below of a method that is on a stack, and whose name is `function`. */
void class_init_note_frame(struct heap *heap, uint64_t method, const char *function);
/* The class whose initialization a blocked thread waits for, or 0. `monitor` may be 0. */
uint64_t class_init_awaited(struct heap *heap, uint64_t vm_thread, uint64_t monitor);
/* The JavaThread that is initializing a class, or 0. */
uint64_t class_init_thread(struct heap *heap, uint64_t mirror);

/* vthreads.c */

/* One address for all copies of a virtual thread; 0 for any other object. */
uint64_t vthread_canonical(struct heap *heap, uint64_t object);
/* JAVA_UNKNOWN unless it rests, is new or has ended. */
enum java_state vthread_own_state(struct heap *heap, uint64_t vthread);
/* The same, also right about a timeout where only the frames tell. They must be in place. */
enum java_state vthread_state(struct heap *heap, const struct report_thread *thread);
/* The ObjectMonitor that an unmounted virtual thread is queued on, or 0. */
uint64_t vthread_monitor(struct heap *heap, uint64_t vthread);

/* stack_chunk.c */

/* Whether a collection has compressed the oops in the chunk's frames. */
bool stack_chunk_is_narrow(struct heap *heap, uint64_t chunk);
/* Under generational ZGC, the colour of the plain addresses in its frames; 0 if unknown. */
uint64_t stack_chunk_colour(struct heap *heap, uint64_t chunk);
