/* CORE_NOTE_ACTIVITY: CPU times and sockets. doc/internals/formats.md has the layout. */
#pragma once

#include "base/activity.h"
#include "base/cursor.h"

/* Appends the note's description. Without `with_addresses` a peer keeps only its port. */
void activity_note_encode(const struct process_activity *process, bool with_addresses,
                          byte_buffer *out);
/* Fills an empty one. It stays so if the bytes are damaged. */
bool activity_note_decode(struct span bytes, struct process_activity *process);
