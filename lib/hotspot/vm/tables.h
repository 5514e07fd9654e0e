/* HotSpot's description of itself: the types, fields, constants and flags that libjvm exports.
 * They never change while a process runs, so one copy serves every walk of it. */
#pragma once

#include "process/target.h"

struct vm_tables;

/* From the sidecar, or else from the target's memory. NULL if the target has no libjvm; if it has
 * one whose tables cannot be read, they are empty and `vm_tables_problem` says why. The target must
 * outlive them. */
struct vm_tables *vm_tables_load(const struct target *target);
void vm_tables_free(struct vm_tables *tables);

/* NULL if the tables are usable. */
const char *vm_tables_problem(const struct vm_tables *tables);
/* Where they came from, for --explain. */
const char *vm_tables_origin(const struct vm_tables *tables);

/* "OpenJDK 64-Bit Server VM" and "17.0.18+8"; NULL if unknown. */
const char *vm_tables_vm_name(const struct vm_tables *tables);
const char *vm_tables_version(const struct vm_tables *tables);

/* Appends the text form that a sidecar stores. It holds no flag's value. */
void vm_tables_save(const struct vm_tables *tables, byte_buffer *out);

struct vm_field {
    bool is_static, is_signed;
    uint8_t width;    /* In bytes, if its type is an integer or a pointer; else the word size. */
    uint64_t place;   /* An offset, or the address of a static. */
    const char *type; /* May be empty. */
};

/* `name` is "Type::_field"; superclasses are searched too. */
bool vm_tables_field(const struct vm_tables *tables, const char *name, struct vm_field *out);
/* The sizeof of a C++ type, and the value of a constant. False, with `*out` 0, if not exported. */
bool vm_tables_size(const struct vm_tables *tables, const char *type, uint64_t *out);
bool vm_tables_constant(const struct vm_tables *tables, const char *name, uint64_t *out);
/* A variable of items_symbols.def, as a static field. */
bool vm_tables_symbol(const struct vm_tables *tables, const char *name, struct vm_field *out);
/* The C++ class of a VM operation or a thread ("VM_G1CollectFull"), from the first word of the
 * object. NULL for other classes, and if libjvm is stripped. */
const char *vm_tables_class_of(const struct vm_tables *tables, uint64_t vtable);
/* The address of a -XX flag's value. */
bool vm_tables_flag(const struct vm_tables *tables, const char *name, uint64_t *out);
