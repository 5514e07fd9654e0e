#include "output/tar.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>

enum { PIECE_SIZE = 1024 * 1024 };

static bool write_header(struct archive *archive, const struct content *member,
                         const range_set *extents)
{
    const uint64_t size = content_size(member);
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, member->name);
    archive_entry_set_mode(entry, AE_IFREG | 0600);
    archive_entry_set_size(entry, (la_int64_t)size);
    archive_entry_set_mtime(entry, time(NULL), 0);
    if (ranges_total(extents) < size)
        VEC_EACH (extent, extents)
            archive_entry_sparse_add_entry(entry, (la_int64_t)extent->start,
                                           (la_int64_t)(extent->end - extent->start));
    const bool ok = archive_write_header(archive, entry) >= ARCHIVE_WARN;
    archive_entry_free(entry);
    return ok;
}

/* libarchive wants to be handed the holes too, but does not look at their bytes. */
static bool write_range(struct archive *archive, const struct content *member, struct range range,
                        bool is_hole, const struct progress *progress)
{
    AUTO_FREE uint8_t *buffer = xmalloc(PIECE_SIZE);
    for (uint64_t at = range.start; at < range.end; at += PIECE_SIZE) {
        const size_t size = MIN(PIECE_SIZE, range.end - at);
        const uint8_t *bytes = is_hole ? buffer : content_read(member, at, size, buffer);
        if (!bytes || archive_write_data(archive, bytes, size) < 0)
            return false;
        if (!is_hole)
            progress_show(progress, "sending", at, content_size(member));
    }
    return true;
}

static bool write_member(struct archive *archive, const struct content *member,
                         const struct progress *progress)
{
    range_set extents = {0};
    content_extents(member, &extents);
    bool ok = write_header(archive, member, &extents);
    uint64_t done = 0;
    VEC_EACH (extent, &extents) {
        ok = ok && write_range(archive, member, (struct range){done, extent->start}, true, NULL) &&
             write_range(archive, member, *extent, false, progress);
        done = extent->end;
    }
    VEC_FREE(&extents);
    return ok &&
           write_range(archive, member, (struct range){done, content_size(member)}, true, NULL);
}

static la_ssize_t write_block(struct archive *archive, void *sink, const void *bytes, size_t size)
{
    (void)archive;
    return sink_append(sink, (struct span){bytes, size}) ? (la_ssize_t)size : -1;
}

/* Frees the archive. */
static bool write_archive(struct archive *archive, struct sink *sink, const struct content *members,
                          size_t count, const struct progress *progress, struct error *error)
{
    archive_write_set_format_pax_restricted(archive);
    archive_write_set_bytes_per_block(archive, 0); /* Neither copied nor padded. */
    bool ok = archive_write_open(archive, sink, NULL, write_block, NULL) == ARCHIVE_OK;
    for (size_t i = 0; i < count; i++)
        ok = ok && write_member(archive, &members[i], progress);
    if (archive_write_close(archive) != ARCHIVE_OK || !ok) {
        errno = EIO;
        sink_fail(sink);
    }
    archive_write_free(archive);
    return sink_check(sink, error);
}

bool output_tar(struct sink *sink, const struct content *members, size_t count,
                const struct progress *progress, struct error *error)
{
    return write_archive(archive_write_new(), sink, members, count, progress, error);
}

bool output_tar_gzip(int fd, const char *label, const struct content *members, size_t count,
                     struct error *error)
{
    struct sink sink;
    sink_init(&sink, fd, label, UINT64_MAX);
    struct archive *archive = archive_write_new();
    archive_write_add_filter_gzip(archive);
    return write_archive(archive, &sink, members, count, NULL, error);
}
