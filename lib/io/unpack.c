#include "io/unpack.h"

#include "io/file.h"
#include "io/spool.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <stdio.h>
#include <sys/resource.h>
#include <zstd.h>

/* No compressor comes near this ratio; only compression of what is compressed does. */
#define MAX_EXPANSION UINT64_C(65536)
/* In a second. xz, the slowest, makes about five times as many. */
#define SLOWEST_ZEROS (80 * MIB)

/* The other layers are libarchive's filters. */
enum { LAYER_NONE = -1, LAYER_ZIP = -2, LAYER_TAR = ARCHIVE_FILTER_NONE };
enum { READ_SIZE = 256 * 1024, MAX_MEMBERS = 100000, TAR_MAGIC_OFFSET = 257 };

struct unpacker {
    int fd;
    uint8_t *buffer;
    const struct unpack_client *client;
    struct unpack_result *result;
    struct error *error;
    bool failed;
    size_t members;
    uint64_t input_size; /* Of a pipe, as far as it has been read. */
    uint64_t expanded;   /* By all decompressors together. */
    uint64_t stored;     /* Of the files that the client wants. */
    clock_t started;
    long resident_before; /* In KiB, at its highest. */
};

/* libarchive cannot be told to accept the long windows of `zstd --long`. */
struct zstd_layer {
    ZSTD_DCtx *context;
    struct stream *packed;
    ZSTD_inBuffer input;
    uint8_t *output;
    bool in_frame, may_hold_output;
};

/* The bytes of one file: the input itself, the current member of an archive, or what zstd gives. */
struct stream {
    struct unpacker *unpacker;
    struct archive *archive;
    struct zstd_layer *zstd;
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

static void refuse(struct unpacker *unpacker, uint64_t limit, const char *unit)
{
    unpacker->failed = true;
    error_set(unpacker->error,
              "unpacks to more than the limit of %" PRIu64 " %s; unpack the core yourself", limit,
              unit);
}

/* For a size in a header, of which nothing has been seen yet. */
static void refuse_claim(struct unpacker *unpacker)
{
    unpacker->failed = true;
    error_set(unpacker->error,
              "says that it holds more than the limit of %" PRIu64 " GiB; if that is not damage, "
              "unpack the core yourself",
              MAX_UNPACKED_SIZE / GIB);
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
    unpacker->input_size = MAX(unpacker->input_size, stream->offset + size);
}

static long highest_resident_size(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

/* A core that is nearly all zeros needs all the time that its size allows. Anything else gets what
 * a file of a quarter of the size would, so that padding buys a useless file little. */
static uint64_t seconds_allowed(const struct unpacker *unpacker)
{
    return MIN(spool_seconds_allowed(unpacker->input_size),
               spool_seconds_allowed(unpacker->input_size / 4) + unpacker->stored / SLOWEST_ZEROS);
}

/* Memory goes to the dictionaries of xz and zstd, whose size the stream chooses. */
static void count_expansion(struct unpacker *unpacker, size_t size)
{
    const uint64_t seconds = seconds_allowed(unpacker);
    const uint64_t memory = spool_memory_allowed(unpacker->input_size);
    unpacker->expanded += size;
    if (unpacker->expanded > 2 * MAX_UNPACKED_SIZE)
        refuse(unpacker, MAX_UNPACKED_SIZE / GIB, "GiB");
    else if (unpacker->expanded / MAX_EXPANSION > unpacker->input_size)
        refuse(unpacker, MAX_EXPANSION, "times its size");
    else if ((uint64_t)(clock() - unpacker->started) / CLOCKS_PER_SEC >= seconds)
        refuse(unpacker, seconds, "s of work for a file of its size");
    else if ((uint64_t)(highest_resident_size() - unpacker->resident_before) * KIB > memory)
        refuse(unpacker, memory / MIB, "MiB of memory for a file of its size");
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
    if ((archive_format(stream->archive) & ARCHIVE_FORMAT_BASE_MASK) != ARCHIVE_FORMAT_TAR)
        count_expansion(stream->unpacker, stream->block.size);
}

static bool next_block(struct stream *stream);

static void read_zstd(struct stream *stream)
{
    struct zstd_layer *zstd = stream->zstd;
    stream->block = (struct span){zstd->output, 0};
    if (zstd->input.pos == zstd->input.size && !zstd->may_hold_output) {
        stream->ended = !next_block(zstd->packed);
        if (stream->ended && zstd->in_frame)
            note_damage(stream->unpacker, NULL);
        if (stream->ended)
            return;
        zstd->input = (ZSTD_inBuffer){zstd->packed->block.data, zstd->packed->block.size, 0};
    }
    ZSTD_outBuffer output = {zstd->output, READ_SIZE, 0};
    size_t wanted;
    /* It returns after each frame, and counting costs far more than an empty one. */
    do
        wanted = ZSTD_decompressStream(zstd->context, &output, &zstd->input);
    while (!wanted && !output.pos && zstd->input.pos < zstd->input.size);
    stream->ended = ZSTD_isError(wanted);
    if (stream->ended)
        note_damage(stream->unpacker, ZSTD_getErrorName(wanted));
    zstd->in_frame = wanted != 0;
    zstd->may_hold_output = zstd->in_frame && output.pos == output.size;
    stream->block.size = output.pos;
    count_expansion(stream->unpacker, output.pos);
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
        else if (stream->zstd)
            read_zstd(stream);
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
    while (written && next_block(stream) && stream->offset < limit) {
        spool.packed_size = unpacker->input_size;
        unpacker->stored += stream->block.size;
        written = spool_write(
            &spool, stream->offset,
            span_slice(stream->block, 0, MIN(stream->block.size, limit - stream->offset)),
            unpacker->error);
    }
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
        if (++unpacker->members > MAX_MEMBERS)
            refuse(unpacker, MAX_MEMBERS, "files");
        else if ((uint64_t)archive_entry_size(entry) > MAX_UNPACKED_SIZE)
            refuse_claim(unpacker);
        else if (archive_entry_filetype(entry) == AE_IFREG)
            visit(&(struct stream){.unpacker = unpacker, .archive = archive}, depth + 1);
    }
}

/* libarchive would tell the compression itself, but would then stack up to 25 decompressors whose
 * output nobody counts. */
static int layer_of(struct span start)
{
    static const struct {
        uint32_t magic, mask;
        int filter;
    } layers[] = {
        {0x00088b1f, 0x00ffffff, ARCHIVE_FILTER_GZIP},
        {0xfd2fb528, 0xffffffff, ARCHIVE_FILTER_ZSTD},
        {0x184d2a50, 0xfffffff0, ARCHIVE_FILTER_ZSTD}, /* pzstd starts with a skippable frame. */
        {0x587a37fd, 0xffffffff, ARCHIVE_FILTER_XZ},
        {0x184d2204, 0xffffffff, ARCHIVE_FILTER_LZ4},
        {0x184c2102, 0xffffffff, ARCHIVE_FILTER_LZ4}, /* lz4 -l */
        {0x00685a42, 0x00ffffff, ARCHIVE_FILTER_BZIP2},
        {0x04034b50, 0xffffffff, LAYER_ZIP},
    };
    const struct span tar_magic = span_slice(start, TAR_MAGIC_OFFSET, strlen("ustar"));
    if (tar_magic.data && memcmp(tar_magic.data, "ustar", tar_magic.size) == 0)
        return LAYER_TAR;
    for (size_t i = 0; i < ARRAY_SIZE(layers); i++)
        if ((span_uint(start, 0, 4) & layers[i].mask) == layers[i].magic)
            return layers[i].filter;
    return LAYER_NONE;
}

bool unpack_recognizes(struct span start)
{
    return layer_of(start) != LAYER_NONE;
}

static void open_zstd(struct stream *stream, unsigned depth)
{
    struct unpack_result *result = stream->unpacker->result;
    struct zstd_layer zstd = {ZSTD_createDCtx(), stream, .output = xmalloc(READ_SIZE)};
    ZSTD_DCtx_setParameter(zstd.context, ZSTD_d_windowLogMax,
                           ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
    result->compression = result->compression ?: "zstd";
    visit(&(struct stream){.unpacker = stream->unpacker, .zstd = &zstd}, depth + 1);
    ZSTD_freeDCtx(zstd.context);
    free(zstd.output);
}

static void open_layer(struct stream *stream, int layer, unsigned depth)
{
    if (layer == ARCHIVE_FILTER_ZSTD) {
        open_zstd(stream, depth);
        return;
    }
    struct unpack_result *result = stream->unpacker->result;
    struct archive *archive = archive_read_new();
    const bool is_archive = layer == LAYER_TAR || layer == LAYER_ZIP;
    result->archived |= is_archive;
    if (layer == LAYER_TAR) {
        archive_read_support_format_tar(archive);
    } else if (layer == LAYER_ZIP) {
        archive_read_support_format_zip_streamable(archive);
    } else {
        archive_read_append_filter(archive, layer);
        archive_read_support_format_raw(archive);
    }
    if (archive_read_open(archive, stream, NULL, feed_archive, NULL) != ARCHIVE_OK) {
        note_damage(stream->unpacker, archive_error_string(archive));
    } else {
        if (!is_archive && !result->compression)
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
    const int layer = layer_of(stream->block);
    if (limit > MAX_UNPACKED_SIZE)
        refuse_claim(stream->unpacker);
    else if (limit)
        store(stream, limit);
    else if (layer != LAYER_NONE && depth < MAX_UNPACKED_LAYERS)
        open_layer(stream, layer, depth);
    else if (layer != LAYER_NONE)
        stream->unpacker->result->too_deep = true;
}

bool unpack(int fd, const struct unpack_client *client, struct unpack_result *out,
            struct error *error)
{
    *out = (struct unpack_result){0};
    AUTO_FREE uint8_t *buffer = xmalloc(READ_SIZE);
    struct unpacker unpacker = {.fd = fd,
                                .buffer = buffer,
                                .client = client,
                                .result = out,
                                .error = error,
                                .input_size = file_size(fd),
                                .started = clock(),
                                .resident_before = highest_resident_size()};
    visit(&(struct stream){.unpacker = &unpacker}, 0);
    return !unpacker.failed;
}
