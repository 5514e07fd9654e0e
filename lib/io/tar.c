#include "io/tar.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>

enum { PIECE_SIZE = 1024 * 1024 };

struct output {
    struct sink *sink;
    bool more_follow;
    bool muted; /* What comes now is the mark of the end. */
};

struct writer {
    struct archive *archive;
    time_t modified;
    const struct progress *progress;
    uint8_t *buffer;       /* PIECE_SIZE bytes. */
    struct output *output; /* Only with a sink. */
};

static bool write_header(const struct writer *writer, const struct content *member,
                         const range_set *extents)
{
    const uint64_t size = content_size(member);
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, member->name);
    archive_entry_set_mode(entry, AE_IFREG | 0600);
    archive_entry_set_size(entry, (la_int64_t)size);
    archive_entry_set_mtime(entry, writer->modified, 0);
    if (ranges_total(extents) < size)
        VEC_EACH (extent, extents)
            archive_entry_sparse_add_entry(entry, (la_int64_t)extent->start,
                                           (la_int64_t)(extent->end - extent->start));
    const bool ok = archive_write_header(writer->archive, entry) >= ARCHIVE_WARN;
    archive_entry_free(entry);
    return ok;
}

/* libarchive wants to be handed the holes too, but does not look at their bytes. */
static bool write_range(const struct writer *writer, const struct content *member,
                        struct range range, bool is_hole)
{
    for (uint64_t at = range.start; at < range.end; at += PIECE_SIZE) {
        const size_t size = MIN(PIECE_SIZE, range.end - at);
        const uint8_t *bytes =
            is_hole ? writer->buffer : content_read(member, at, size, writer->buffer);
        if (!bytes || archive_write_data(writer->archive, bytes, size) < 0)
            return false;
        if (!is_hole)
            progress_show(writer->progress, "sending", at, content_size(member));
    }
    return true;
}

static bool write_member(const struct writer *writer, const struct content *member)
{
    AUTO_VEC range_set extents = {0};
    content_extents(member, &extents);
    bool ok = write_header(writer, member, &extents);
    uint64_t done = 0;
    VEC_EACH (extent, &extents) {
        ok = ok && write_range(writer, member, (struct range){done, extent->start}, true) &&
             write_range(writer, member, *extent, false);
        done = extent->end;
    }
    return ok && write_range(writer, member, (struct range){done, content_size(member)}, true);
}

/* Frees the archive, which has its format and filter. */
static bool write_archive(struct writer writer, archive_write_callback *write, void *destination,
                          const struct content *members, size_t count)
{
    AUTO_FREE uint8_t *buffer = xmalloc(PIECE_SIZE);
    writer.buffer = buffer;
    archive_write_set_bytes_per_block(writer.archive, 0); /* Neither copied nor padded. */
    bool ok = archive_write_open(writer.archive, destination, NULL, write, NULL) == ARCHIVE_OK;
    for (size_t i = 0; i < count; i++)
        ok = ok && write_member(&writer, &members[i]);
    if (writer.output && writer.output->more_follow) {
        ok = ok && archive_write_finish_entry(writer.archive) == ARCHIVE_OK;
        writer.output->muted = true;
    }
    ok &= archive_write_close(writer.archive) == ARCHIVE_OK;
    archive_write_free(writer.archive);
    return ok;
}

static la_ssize_t to_sink(struct archive *archive, void *destination, const void *bytes,
                          size_t size)
{
    (void)archive;
    const struct output *output = destination;
    return output->muted || sink_append(output->sink, (struct span){bytes, size}) ? (la_ssize_t)size
                                                                                  : -1;
}

bool output_tar(struct sink *sink, const struct content *members, size_t count, bool more_follow,
                const struct progress *progress, struct error *error)
{
    struct output output = {sink, more_follow, false};
    struct archive *archive = archive_write_new();
    archive_write_set_format_pax_restricted(archive);
    if (!write_archive((struct writer){archive, time(NULL), progress, NULL, &output}, to_sink,
                       &output, members, count)) {
        errno = EIO;
        sink_fail(sink);
    }
    return sink_check(sink, error);
}

static la_ssize_t to_buffer(struct archive *archive, void *out, const void *bytes, size_t size)
{
    (void)archive;
    byte_buffer_append(out, bytes, size);
    return (la_ssize_t)size;
}

void output_ustar(byte_buffer *out, const struct content *members, size_t count, int64_t modified)
{
    struct writer writer = {archive_write_new(),
                            .modified = MAX(0, MIN(modified, (int64_t)UINT32_MAX))};
    archive_write_set_format_ustar(writer.archive);
    if (!write_archive(writer, to_buffer, out, members, count))
        xmalloc_failed(0);
}
