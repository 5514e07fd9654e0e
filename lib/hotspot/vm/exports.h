/* Reads the arrays that libjvm exports, and writes them as the text that tables.c indexes.
 *
 * The text has one entry a line: a kind letter and a name, a decimal number, and a string, with
 * tabs between the three.
 *
 *   T  type           size              its superclass
 *   N  type           0, or 1 if signed (the type is an integer)
 *   F  Type::_field   offset            its type
 *   S  Type::_field   address           its type (the field is static)
 *   C  constant       value
 *   X  flag           address
 *   Y  symbol         address           its size
 *   V  vtable pointer 0                 the C++ class whose objects begin with it
 *   I  name, version  0                 the JVM's identity
 */
#pragma once

#include "process/target.h"

/* Types, fields and constants. False if `libjvm` exports none, or they are unreadable. */
bool exports_read(const struct target *target, struct module *libjvm, byte_buffer *text);

/* What items_symbols.def lists, and the vtables of VM operations and threads, from the .symtab of
 * libjvm's file. Appends nothing if there is none. */
void exports_read_symbols(const struct target *target, struct module *libjvm, byte_buffer *text);

/* Appends one line, unless a string has characters that the form cannot hold. */
void exports_append(byte_buffer *text, char kind, const char *name, uint64_t number,
                    const char *string);
