/* The notes of one PT_NOTE segment of a core, in order. After damage it finds the next sound one,
 * where gelf_getnote would stop. */
#pragma once

#include "io/input.h"

enum { MAX_NOTE_OWNER = 16 };

struct note {
    char owner[MAX_NOTE_OWNER];
    uint32_t type;
    uint64_t offset, size; /* Of its description. */
    bool follows_damage;
};

struct note_stream {
    struct input *input;
    uint64_t at, end;
    const char *own_owner; /* Besides "CORE", where reading may go on. It must end in "CORE". */
    bool damaged;
};

/* Reads the header of the next sound note; false at the end. */
bool note_stream_next(struct note_stream *stream, struct note *out);
