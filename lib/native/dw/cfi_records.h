/* The records of .eh_frame or .debug_frame: a function's FDE, and the CIE that it continues.
 *
 * libdw allocates by the register numbers that it meets, and libdwfl faults on two operations of an
 * expression, so they get only records that have been checked. No compiler writes one that fails.
 */
#pragma once

#include "base/cursor.h"

struct cfi_records {
    struct span bytes;
    uint64_t address; /* Of the section, in the file. */
    bool is_eh;       /* Else .debug_frame. */
    uint8_t word_size;
};

struct cfi_function {
    uint64_t start, size; /* Of its code, in the file. A size of 0 means that there is none. */
    struct span cie, fde; /* Whole records. */
    uint64_t fde_address;
    struct span cie_instructions, fde_instructions;
};

/* Reads the record at `offset`, and returns the offset of the next; 0 at the end. */
uint64_t cfi_records_read(const struct cfi_records *records, uint64_t offset,
                          struct cfi_function *out);

/* Whether libdw may run its instructions. `effort` is what one run takes, in steps of some 10 ns.
 */
bool cfi_function_is_sound(const struct cfi_function *function, uint64_t *effort);

/* Copies its CIE and then its FDE to `out`, as a whole .eh_frame section. */
void cfi_function_copy(const struct cfi_function *function, uint8_t *out);
