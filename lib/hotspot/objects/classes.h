/* Every loaded class, and every field of one. This reads much of the metaspace, so it is for
 * analyses that are not recorded. */
#pragma once

#include "hotspot/objects/klass.h"

struct java_class {
    uint64_t klass;
    const char *name;      /* As Class.getName gives it. */
    uint64_t mirror;       /* Its java.lang.Class; 0 while the class is being loaded. */
    uint64_t loader_data;  /* Its ClassLoaderData. */
    uint64_t loader;       /* Its java.lang.ClassLoader; 0 for the boot loader. */
    uint64_t constants;    /* The Object[] of its constant pool's resolved references, or 0. */
    uint64_t refines;      /* The array class that this is one layout of, with its mirror; or 0. */
    bool owns_loader_data; /* A hidden class, which lives as long as its mirror, not its loader. */
};

typedef VEC(struct java_class) java_class_list;

/* Appends them all, array classes too, in no useful order. False if the JVM's lists are unreadable
 * or damaged, so that some may be missing. */
bool classes_list(struct java_heap *heap, java_class_list *out);
/* The same but faster: without `mirror` and `constants`, and with the JVM's own form of
 * names, "java/lang/String". */
bool classes_list_briefly(struct java_heap *heap, java_class_list *out);

struct declared_field {
    const char *name;
    const char *signature; /* "I", "Ljava/lang/String;", "[B" */
    uint32_t offset;       /* In an instance; for a static, in the mirror of the declaring class. */
    uint64_t klass;        /* The declaring class. */
    bool is_static;
    bool is_injected; /* The JVM has added it, and reflection does not show it. */
};

typedef VEC(struct declared_field) declared_field_list;

/* Appends the fields that the class itself declares, in their order. An array class has none. The
 * strings are in `vm->names`, and each call makes new ones. */
void class_list_fields(struct java_heap *heap, uint64_t klass, declared_field_list *out);
/* The field that Java code means by this name: the class's own, or else a superclass's. */
bool class_find_field(struct java_heap *heap, uint64_t klass, const char *name,
                      struct declared_field *out);
/* The value of an instance's field, or of a static, which ignores `object`: an object for a
 * reference, and else the bits, sign-extended for a signed type. False if it is unreadable. */
bool class_field_value(struct java_heap *heap, const struct declared_field *field, uint64_t object,
                       uint64_t *out);
