#include "input/unpack.h"

#include "input/spool.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <stdio.h>

enum { READ_SIZE = 256 * 1024, MAX_NESTING = 4, MAX_MEMBERS = 100000, TAR_MAGIC_OFFSET = 257 };

struct unpacker {
    int fd;
    uint8_t *buffer;
    const struct unpack_client *client;
    struct unpack_result *result;
    struct error *error;
    bool failed;
    size_t members;
    uint64_t expanded; /* By all decompressors together. */
};

/* The bytes of one file: the input itself, or the current member of an archive. */
struct stream {
    struct unpacker *unpacker;
    struct archive *archive;
    struct span block;
    uint64_t offset; /* Of the block. There may be a hole before it. */
    bool block_unread, ended;
};

static void note_damage(struct unpacker *unpacker, const char *text)
{
    if (!unpacker->result->damage[0])
        snprintf(unpacker->result->damage, sizeof unpacker->result->damage, "%s",
                 text ? text : "it ends early");
}

static void refuse_size(struct unpacker *unpacker)
{
    unpacker->failed = true;
    error_set(unpacker->error,
              "unpacks to more than the limit of %" PRIu64
              " GiB or %d files; unpack the core yourself",
              MAX_UNPACKED_SIZE / GIB, MAX_MEMBERS);
}

static void read_input(struct stream *stream)
{
    struct unpacker *unpacker = stream->unpacker;
    size_t size = 0;
    while (size < READ_SIZE) {
        const ssize_t got = read(unpacker->fd, unpacker->buffer + size, READ_SIZE - size);
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            note_damage(unpacker, strerror(errno));
        if (got <= 0)
            break;
        size += (size_t)got;
    }
    stream->block = (struct span){unpacker->buffer, size};
    stream->ended = size == 0;
}

static void read_member(struct stream *stream)
{
    const void *bytes = NULL;
    size_t size = 0;
    la_int64_t offset = 0;
    const int status = archive_read_data_block(stream->archive, &bytes, &size, &offset);
    stream->ended = status != ARCHIVE_OK;
    stream->block = (struct span){bytes, stream->ended ? 0 : size};
    if (status == ARCHIVE_OK || status == ARCHIVE_EOF)
        stream->offset = MAX(stream->offset, (uint64_t)MAX(offset, 0));
    else
        note_damage(stream->unpacker, archive_error_string(stream->archive));
    if (archive_format(stream->archive) == ARCHIVE_FORMAT_RAW)
        stream->unpacker->expanded += stream->block.size;
    if (stream->unpacker->expanded > 2 * MAX_UNPACKED_SIZE)
        refuse_size(stream->unpacker);
}

/* False at the end, where `offset` is the file's size. */
static bool next_block(struct stream *stream)
{
    if (stream->block_unread) {
        stream->block_unread = false;
        return true;
    }
    while (!stream->ended && !stream->unpacker->failed) {
        stream->offset += stream->block.size;
        if (stream->archive)
            read_member(stream);
        else
            read_input(stream);
        if (stream->block.size)
            return true;
    }
    return false;
}

static la_ssize_t feed_archive(struct archive *archive, void *source, const void **bytes)
{
    (void)archive;
    struct stream *stream = source;
    const bool more = next_block(stream);
    *bytes = stream->block.data;
    return more ? (la_ssize_t)stream->block.size : 0;
}

static void store(struct stream *stream, uint64_t limit)
{
    struct unpacker *unpacker = stream->unpacker;
    struct spool spool;
    bool written = spool_open(&spool, unpacker->error);
    while (written && next_block(stream) && stream->offset < limit)
        written = spool_write(
            &spool, stream->offset,
            span_slice(stream->block, 0, MIN(stream->block.size, limit - stream->offset)),
            unpacker->error);
    unpacker->failed |=
        !written || !spool_resize(&spool, MIN(stream->offset, limit), unpacker->error);
    if (unpacker->failed)
        close_pointee(&spool.fd);
    else
        unpacker->client->take(unpacker->client->self, spool.fd);
}

static void visit(struct stream *stream, unsigned depth);

static void visit_members(struct unpacker *unpacker, struct archive *archive, unsigned depth)
{
    while (!unpacker->failed) {
        struct archive_entry *entry;
        const int status = archive_read_next_header(archive, &entry);
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN) {
            if (status != ARCHIVE_EOF)
                note_damage(unpacker, archive_error_string(archive));
            return;
        }
        if (++unpacker->members > MAX_MEMBERS ||
            (uint64_t)archive_entry_size(entry) > MAX_UNPACKED_SIZE)
            refuse_size(unpacker);
        else if (archive_entry_filetype(entry) == AE_IFREG)
            visit(&(struct stream){.unpacker = unpacker, .archive = archive}, depth + 1);
    }
}

/* One layer at a time, so that the client can want a tar file as it is. */
static void open_layer(struct stream *stream, unsigned depth)
{
    struct unpack_result *result = stream->unpacker->result;
    const struct span magic = span_slice(stream->block, TAR_MAGIC_OFFSET, strlen("ustar"));
    const bool is_tar = magic.data && memcmp(magic.data, "ustar", magic.size) == 0;
    struct archive *archive = archive_read_new();
    if (is_tar) {
        archive_read_support_format_tar(archive);
    } else {
        archive_read_support_filter_gzip(archive);
        archive_read_support_filter_zstd(archive);
        archive_read_support_filter_xz(archive);
        archive_read_support_filter_lz4(archive);
        archive_read_support_format_raw(archive);
    }
    result->archived |= is_tar;
    if (archive_read_open(archive, stream, NULL, feed_archive, NULL) != ARCHIVE_OK) {
        note_damage(stream->unpacker, archive_error_string(archive));
    } else if (is_tar || archive_filter_count(archive) > 1) {
        if (!is_tar && !result->compression)
            result->compression = archive_filter_name(archive, 0);
        visit_members(stream->unpacker, archive, depth);
    }
    archive_read_free(archive);
}

static void visit(struct stream *stream, unsigned depth)
{
    if (!next_block(stream) || stream->offset)
        return;
    stream->block_unread = true;
    const struct unpack_client *client = stream->unpacker->client;
    const uint64_t limit = client->measure(client->self, stream->block);
    if (limit > MAX_UNPACKED_SIZE)
        refuse_size(stream->unpacker);
    else if (limit)
        store(stream, limit);
    else if (depth < MAX_NESTING)
        open_layer(stream, depth);
}

bool unpack(int fd, const struct unpack_client *client, struct unpack_result *out,
            struct error *error)
{
    *out = (struct unpack_result){0};
    AUTO_FREE uint8_t *buffer = xmalloc(READ_SIZE);
    struct unpacker unpacker = {
        .fd = fd, .buffer = buffer, .client = client, .result = out, .error = error};
    visit(&(struct stream){.unpacker = &unpacker}, 0);
    return !unpacker.failed;
}
