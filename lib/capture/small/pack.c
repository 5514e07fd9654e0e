#include "capture/small/pack.h"

#include "base/text.h"
#include "capture/small/pack_contents.h"
#include "capture/small/small_core.h"
#include "capture/write/make_sidecar.h"
#include "core/core_file.h"
#include "format/sidecar.h"
#include "io/file.h"
#include "io/output_file.h"
#include "io/tar.h"

#include <archive.h>
#include <archive_entry.h>
#include <fnmatch.h>
#include <libdeflate.h>

#define REPORT_NAME "report.txt"

enum { MEMBER_REPORT, MEMBER_CORE, MEMBER_SIDECAR, MEMBER_COUNT };

static bool has_members_of_pack(int fd)
{
    static const char *const PATTERNS[MEMBER_COUNT] = {REPORT_NAME, "core.*",
                                                       ("core.*" SIDECAR_SUFFIX)};
    struct archive *archive = archive_read_new();
    archive_read_support_filter_gzip(archive);
    archive_read_support_format_tar(archive);
    struct archive_entry *entry;
    bool fits = archive_read_open_fd(archive, fd, 64 * KIB) == ARCHIVE_OK;
    for (size_t i = 0; fits && i < MEMBER_COUNT; i++)
        fits = archive_read_next_header(archive, &entry) == ARCHIVE_OK &&
               archive_entry_pathname(entry) &&
               fnmatch(PATTERNS[i], archive_entry_pathname(entry), 0) == 0;
    fits = fits && archive_read_next_header(archive, &entry) == ARCHIVE_EOF;
    archive_read_free(archive);
    return fits;
}

/* A user's own archive of a report, a full core and its sidecar can have the same three names. */
static bool is_pack(const char *path)
{
    struct stat status;
    AUTO_CLOSE const int fd = file_open_regular(path, &status);
    if (fd < 0 || !has_members_of_pack(fd))
        return false;
    struct error unused;
    struct target *target = target_open_core(path, NULL, &unused);
    const bool found = target && target->capture.kind == CAPTURE_PACK;
    target_close(target);
    return found;
}

bool pack_check_path(const char *path, const char *input, struct error *error)
{
    struct stat old, source;
    /* `output_create` refuses what is not a regular file. */
    if (stat(path, &old) != 0 || !S_ISREG(old.st_mode) || !old.st_size)
        return true;
    if (input && (strcmp(input, "-") ? stat(input, &source) : fstat(STDIN_FILENO, &source)) == 0 &&
        source.st_dev == old.st_dev && source.st_ino == old.st_ino)
        return error_set(error, "%s is the input, and would be lost; give the pack another name",
                         path);
    return is_pack(path) ||
           error_set(error,
                     "%s is not an earlier pack, and would be lost; give the pack another name, as "
                     "in --pack bug.tar.gz CORE",
                     path);
}

/* libarchive would compress it with zlib, which takes a third of the time of making a pack. */
static bool write_compressed(int fd, const char *path, const struct content *members,
                             struct error *error)
{
    enum { LEVEL = 4 };
    AUTO_VEC byte_buffer tar = {0};
    output_ustar(&tar, members, MEMBER_COUNT, time(NULL));
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(LEVEL);
    if (!compressor)
        xmalloc_failed(0);
    const size_t room = libdeflate_gzip_compress_bound(compressor, tar.count);
    AUTO_FREE uint8_t *packed = xmalloc(room);
    const size_t size = libdeflate_gzip_compress(compressor, tar.items, tar.count, packed, room);
    libdeflate_free_compressor(compressor);
    struct sink sink;
    sink_init(&sink, fd, path, UINT64_MAX);
    sink_append(&sink, (struct span){packed, size});
    return sink_check(&sink, error);
}

static bool write_archive(const char *path, const struct content *members, struct error *error)
{
    struct output_file file;
    const bool written = output_create(&file, path, error) &&
                         write_compressed(file.fd, path, members, error) &&
                         output_commit(&file, error);
    output_close(&file);
    return written;
}

static char *list_contents(const char *path, const struct pack_contents *packed,
                           const struct content *members)
{
    AUTO_FREE char *label = text_escape(path);
    return xasprintf(
        "%s holds:\n"
        "  %-18s the text report\n"
        "  %-18s %zu threads, and %" PRIu64 " bytes of addresses, small numbers and names\n"
        "  %-18s library paths, symbols and unwind data, kernel stacks, the JVM's type tables\n"
        "It names threads, classes, methods and locks. It has no other data from the registers,\n"
        "the stacks or the heap, no environment and no command line.\n%s%s",
        label, members[MEMBER_REPORT].name, members[MEMBER_CORE].name, packed->view.threads.count,
        ranges_total(&packed->kept) - ranges_total(&packed->withheld), members[MEMBER_SIDECAR].name,
        packed->quotes_crash ? "It also quotes the message of the crash: read that in report.txt "
                               "before you send it.\n"
                             : "",
        packed->is_short ? "Too many words could have been data, so all of them were withheld:\n"
                           "report.txt says more than corestack will find in this core.\n"
                         : "");
}

bool pack_write(const char *path, const struct pack_input *input, char **contents,
                struct error *error)
{
    struct pack_contents packed;
    pack_contents_find(input->target, input->tables, input->native, &packed);
    struct target *view = &packed.view;
    view->capture.id = capture_id_new();
    view->capture.kind = CAPTURE_PACK;
    view->capture.captured_at = view->process.captured_at;
    view->capture.captured_ms = view->process.captured_ms;
    AUTO_VEC byte_buffer core = {0}, sidecar = {0};
    struct byte_set kept = {0};
    VEC_EACH (range, &packed.kept)
        byte_set_add(&kept, range->start, range->end - range->start);
    byte_set_sort(&kept);
    const bool built = small_core_build(view, &kept, &core) ||
                       error_set(error, "the core changed while it was being packed; try again");
    sidecar_of_target(view, input->tables, &kept, &sidecar);
    byte_set_free(&kept);

    struct arena arena = {0};
    const char *core_name = arena_printf(&arena, "core.%" PRId32, view->process.pid);
    const struct content members[MEMBER_COUNT] = {
        [MEMBER_REPORT] = {.name = REPORT_NAME, .bytes = input->report_text},
        [MEMBER_CORE] = {.name = core_name, .bytes = {core.items, core.count}},
        [MEMBER_SIDECAR] = {.name = arena_printf(&arena, "%s" SIDECAR_SUFFIX, core_name),
                            .bytes = {sidecar.items, sidecar.count}},
    };
    const bool written = built && write_archive(path, members, error);
    if (written)
        *contents = list_contents(path, &packed, members);
    pack_contents_free(&packed);
    arena_free(&arena);
    return written;
}
