/* A Java value as text, for --values. This reads the program's own data, so nothing that a stored
 * small core or a pack records may call it.
 *
 *     4711   'c'   1.5   null   RUNNING   class a.Order   int[3]{1, 2, 3}
 *     a.Order{id=4711, customer="Ann", state=OPEN, lines=ArrayList{…}, note=null}
 *
 * Strings, numbers, boxes and enums are given by value, and other objects by their class with one
 * level of fields. What is cut ends with an ellipsis, and a field that cannot be read is "?". */
#pragma once

#include "hotspot/objects/classes.h"

/* The strings are in `vm->names`, and are as untrusted as the target. */
struct value_text {
    const char *text;       /* NULL if the value cannot be read. */
    const char *class_name; /* As Class.getName gives it; NULL for a primitive and for null. */
    bool is_string;         /* `text` is a String's own, without quotes or escapes. */
};

/* What is known of the classes and objects that were described. Start with only `heap` set. */
struct value_texts {
    struct java_heap *heap;
    struct addrmap classes;
    struct recent_text *recent;
};

void value_texts_free(struct value_texts *texts);

/* An object, or null for 0. Cached. Nothing can be read during a full collection. */
struct value_text value_of_object(struct value_texts *texts, uint64_t object);
/* `type` is a descriptor's letter, one of ZBCSIJFD. Bits beyond the type's width are ignored. */
const char *value_of_primitive(struct arena *arena, char type, uint64_t bits);
/* A descriptor as source code has it: "int", "java.lang.String[]". It ends at the first type's. */
const char *value_type_name(struct arena *arena, const char *descriptor);
