/* Which records of .eh_frame or .debug_frame may be given to libdw.
 *
 * It allocates by the register numbers that it meets, and libdwfl faults on two operations of an
 * expression. No compiler writes a record that is refused here. */
#pragma once

#include "base/cursor.h"

struct cfi_records {
    struct span bytes;
    bool is_eh; /* Else .debug_frame. */
    uint8_t word_size;
};

/* Whether there is a function's record at the offset, and it and its CIE are sound. */
bool cfi_record_is_sound(const struct cfi_records *records, uint64_t offset);

/* Copies the records to `out`, which is zeroed, with the others left blank. Returns their size. */
size_t cfi_records_copy_sound(const struct cfi_records *records, uint8_t *out);
