/* What a JVM says of itself. Each function fills its own members of the report, with strings that
 * live in the handle's `names`. */
#pragma once

#include "hotspot/jvm.h"
#include "hotspot/objects/classes.h"
#include "report/info_report.h"

/* The flags that `jcmd VM.flags -all` lists. Strings are read only if `report->has_values`. */
void read_flags(struct jvm *jvm, struct info_report *report);
/* The counters, and the collections and safepoints that they tell of. Texts are read likewise. */
void read_counters(struct jvm *jvm, struct info_report *report);
/* Classes and their loaders, the code cache, and direct buffers. */
void read_usage(struct jvm *jvm, const java_class_list *classes, struct info_report *report);
/* The command line and the system properties, which are the process's own data. */
void read_values(struct jvm *jvm, const java_class_list *classes, struct info_report *report);

/* The C string that the word at `pointer` points at; "" for a null pointer, and NULL if it is
 * unreadable. A very long one is cut, and ends with an ellipsis. */
const char *read_pointed_text(struct vm *vm, uint64_t pointer);
/* The value of a field by its name, as `class_field_value` gives it. `object` is 0 for a static of
 * `klass`; else `klass` is ignored. */
bool read_named_field(struct java_heap *heap, uint64_t klass, uint64_t object, const char *name,
                      uint64_t *out);
/* A class of the boot loader, or 0. The list and the name are as `classes_list_briefly` has them.
 */
uint64_t find_boot_class(const java_class_list *classes, const char *name);
/* Orders the records whose first member is their name, for VEC_SORT. */
int compare_by_name(const void *left, const void *right);
