/* Why an object is alive: a short chain of fields from a root. */
#pragma once

#include "heap/live_heap.h"

struct path_request {
    uint64_t object;
    enum tier tier; /* One that has roots. */
    struct heap_path *path;
};

typedef VEC(struct path_request) path_request_list;

/* Fills each request's path, with its steps in `arena`. `values` asks for the keys of maps. */
void paths_find(struct live_heap *heap, const path_request_list *requests, bool values,
                struct arena *arena);

/* The class that a java.lang.Class stands for; NULL for any other object. */
const char *mirrored_class_name(struct live_heap *heap, uint64_t object);
/* The name of the field in a slot of an instance or a mirror; "<field>" if it is unknown. */
const char *slot_name(struct live_heap *heap, const struct object *object, uint32_t slot);
/* A String's text, a box's number, or another object's class and fields. */
struct heap_value heap_value_of(struct live_heap *heap, uint64_t object);
/* That of the field `key`, if the object is an entry of one of the JDK's maps. */
struct heap_value key_of_entry(struct live_heap *heap, uint64_t object);
