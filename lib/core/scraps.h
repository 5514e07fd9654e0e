/* The memory in a small core's notes of scraps (see format/core_note.h).
 *
 * There can be tens of millions of scraps of a few bytes. So only groups of them are listed, and a
 * page is put together when it is read. */
#pragma once

#include "io/input.h"

struct scraps;

/* The input must outlive it. */
struct scraps *scraps_create(struct input *input);
/* NULL is allowed. */
void scraps_free(struct scraps *scraps);

/* Adds the note whose contents lie at that place in the file. False if it is damaged, in which case
 * the scraps before the damage count. */
bool scraps_add_note(struct scraps *scraps, struct range place);
/* Copies as many of the leading bytes as the scraps have, up to the end of a page, and returns
 * their number. */
size_t scraps_read(struct scraps *scraps, uint64_t address, void *out, size_t size);
