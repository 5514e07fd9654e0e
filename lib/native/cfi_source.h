/* One section of call frame information, as libdwfl has it open. */
#pragma once

#include "native/library.h"

/* `is_eh` picks the image's .eh_frame or its .debug_frame. NULL if it has none, or is NULL.
 * `threads` get the library's `struct native`. */
struct cfi_source *cfi_source_open(struct library *library, const struct elf_image *image,
                                   bool is_eh, const Dwfl_Thread_Callbacks *threads);
void cfi_source_close(struct cfi_source *source);

/* The rules at the target's address, which the caller frees; or NULL. */
Dwarf_Frame *cfi_source_find(struct cfi_source *source, uint64_t address);
/* It knows every address that has been found. */
Dwfl *cfi_source_dwfl(const struct cfi_source *source);
