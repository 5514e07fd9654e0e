#include "elf/note_stream.h"

#include <elf.h>

#define MAX_NOTE_SIZE (1 * GIB)

enum { MAX_OWNER_SIZE = 256, MAX_PADDING = 4096, SEARCH_SIZE = 4096 };

static bool read_note_at(const struct note_stream *stream, uint64_t at, struct note *out)
{
    Elf32_Nhdr header;
    if (input_read(stream->input, at, &header, sizeof header) != sizeof header)
        return false;
    *out = (struct note){.type = header.n_type,
                         .offset = at + sizeof header + align_up(header.n_namesz, 4),
                         .size = header.n_descsz};
    if (!header.n_namesz || header.n_namesz > MAX_OWNER_SIZE || out->size > MAX_NOTE_SIZE ||
        out->offset + out->size > stream->end)
        return false;
    input_read(stream->input, at + sizeof header, out->owner,
               MIN(header.n_namesz, MAX_NOTE_OWNER - 1));
    return true;
}

/* Whether a sound note of this owner has the last letters of its name at `tail`. */
static bool read_note_named(const struct note_stream *stream, uint64_t tail, const char *owner,
                            struct note *out)
{
    const uint64_t before = sizeof(Elf32_Nhdr) + strlen(owner) - strlen("CORE");
    return tail >= stream->at + before && read_note_at(stream, tail - before, out) &&
           strcmp(out->owner, owner) == 0;
}

/* Each thread's notes start with one of "CORE", and our own name ends the same. */
static bool search(const struct note_stream *stream, struct note *out)
{
    uint8_t bytes[SEARCH_SIZE];
    for (uint64_t at = stream->at; at < stream->end; at += sizeof bytes) {
        const size_t size = input_read(stream->input, at, bytes, sizeof bytes);
        for (const uint8_t *found = bytes;
             (found = memmem(found, size - (size_t)(found - bytes), "CORE", strlen("CORE")));
             found++) {
            const uint64_t tail = at + (uint64_t)(found - bytes);
            if (read_note_named(stream, tail, "CORE", out) ||
                read_note_named(stream, tail, stream->own_owner, out))
                return true;
        }
    }
    return false;
}

static bool only_padding_is_left(const struct note_stream *stream)
{
    static const uint8_t zeros[MAX_PADDING];
    uint8_t rest[MAX_PADDING];
    const uint64_t size = stream->end - stream->at;
    return size < sizeof rest && input_read(stream->input, stream->at, rest, size) == size &&
           memcmp(rest, zeros, size) == 0;
}

bool note_stream_next(struct note_stream *stream, struct note *out)
{
    if (stream->at >= stream->end)
        return false;
    if (!read_note_at(stream, stream->at, out)) {
        if (only_padding_is_left(stream))
            return false;
        stream->damaged = true;
        if (!search(stream, out))
            return false;
        out->follows_damage = true;
    }
    stream->at = out->offset + align_up(out->size, 4);
    return true;
}
