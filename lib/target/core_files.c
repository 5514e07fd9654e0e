/* Gets at the bytes of a core, and of the sidecars that may be its own, however they are wrapped.
 */
#include "input/unpack.h"
#include "sidecar/sidecar.h"
#include "target/core.h"
#include "target/mistakes.h"

#include <errno.h>
#include <fcntl.h>

enum { START_SIZE = 512, MAX_SIDECARS = 32 };

struct collector {
    struct core *core;
    const char *label;
    bool wants_core, measured_core;
    size_t other_cores;
    struct error mistake; /* What the last file that was not wanted is. */
    bool saw_other_cpu;
};

/* What the headers say, if these first bytes hold them all: what follows is never unpacked. */
static uint64_t declared_size(struct span start)
{
    struct elf_header header;
    if (!elf_parse_header(start, &header))
        return 0;
    const struct span table = span_slice(start, header.segments_offset,
                                         header.segment_count * ELF_SIZE(header.wide, Phdr));
    uint64_t end = table.data ? start.size : MAX_UNPACKED_SIZE;
    elf_segment_list segments = {0};
    elf_parse_segments(table, header.wide, &segments);
    VEC_EACH (segment, &segments)
        if (segment->file_size)
            end = MAX(end, segment->offset + segment->file_size);
    VEC_FREE(&segments);
    return end;
}

static uint64_t measure(void *self, struct span start)
{
    struct collector *collector = self;
    struct error why;
    collector->measured_core = is_supported_core(start, &why);
    if (collector->measured_core) {
        const bool wanted = collector->wants_core && !collector->core->input;
        collector->other_cores += !wanted;
        return wanted ? declared_size(start) : 0;
    }
    if (!collector->saw_other_cpu)
        collector->mistake = why;
    collector->saw_other_cpu |= starts_with(why.text, "is a core");
    return sidecar_recognize(start) && collector->core->sidecars.count < MAX_SIDECARS
               ? MAX_SIDECAR_SIZE
               : 0;
}

static void add_sidecar(struct core *core, const char *label, int fd)
{
    VEC_PUSH(&core->sidecars, (struct sidecar_file){label, file_map_writable(fd)});
}

static void take(void *self, int fd)
{
    struct collector *collector = self;
    if (collector->measured_core) {
        collector->core->input = input_open(fd);
    } else {
        add_sidecar(collector->core, collector->label, fd);
        close(fd);
    }
}

static bool unpack_core(struct core *core, int fd, struct error *error)
{
    struct collector collector = {
        .core = core, .label = "the one in the archive", .wants_core = true};
    is_supported_core((struct span){NULL, 0}, &collector.mistake);
    struct unpack_result result;
    if (!unpack(fd, &(struct unpack_client){measure, take, &collector}, &result, error))
        return false;
    if (!core->input && result.damage[0])
        return error_set(error,
                         "is cut short or damaged before any core (%s); get a whole copy, or "
                         "pipe it through its own decompressor",
                         result.damage);
    if (!core->input && result.too_deep)
        return error_set(error,
                         "has no core within the limit of %d layers of compression and tar; "
                         "unpack the core yourself",
                         MAX_UNPACKED_LAYERS);
    if (!core->input && result.archived && !collector.saw_other_cpu)
        return error_set(error, "is an archive with no core in it; `tar tf` lists what it holds");
    if (!core->input)
        return error_set(error, "%s", collector.mistake.text);
    struct report *findings = &core->target->findings;
    if (result.damage[0])
        report_warn(findings, "the input is cut short or damaged: %s", result.damage);
    if (collector.other_cores)
        report_warn(findings,
                    "the archive holds %zu cores and this is the first; unpack it for the others",
                    collector.other_cores + 1);
    core->wrapping =
        arena_printf(&core->target->arena, "%s%s%s", result.archived ? ", in an archive" : "",
                     result.compression ? ", compressed with " : "",
                     result.compression ? result.compression : "");
    return true;
}

static bool starts_core(struct input *input)
{
    uint8_t start[START_SIZE];
    struct error unused;
    return is_supported_core((struct span){start, input_read(input, 0, start, sizeof start)},
                             &unused);
}

/* A plain or seekable core is read where it is. */
static bool open_in_place(struct core *core, int fd)
{
    struct input *input = input_open(fcntl(fd, F_DUPFD_CLOEXEC, 0));
    const bool plain = starts_core(input);
    if (!plain && !(input_use_seek_table(input) && starts_core(input))) {
        input_close(input);
        return false;
    }
    core->input = input;
    core->wrapping = plain ? "" : ", compressed with zstd";
    return true;
}

static int open_path(const char *path, struct stat *status, struct error *error)
{
    const bool is_stdin = strcmp(path, "-") == 0;
    if ((is_stdin ? fstat(STDIN_FILENO, status) : stat(path, status)) != 0) {
        error_set(error, "cannot be opened: %m; check the path");
    } else if (S_ISDIR(status->st_mode)) {
        error_set(error, "is a directory; name the core in it");
    } else if (S_ISCHR(status->st_mode) || S_ISBLK(status->st_mode)) {
        error_set(error, "is a terminal or a device; name a core, or pipe one in");
    } else {
        /* Opened like this, a FIFO that nobody writes to reads as empty. */
        const int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
        if (fd >= 0)
            fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) & ~O_NONBLOCK);
        else
            error_set(error, "cannot be opened: %m%s",
                      errno == EACCES ? "; a core is private, so run as its owner or as root" : "");
        return fd;
    }
    return -1;
}

bool core_open_file(struct core *core, const char *path, struct error *error)
{
    struct stat status;
    AUTO_CLOSE const int fd = open_path(path, &status, error);
    if (fd < 0)
        return false;
    const bool regular = S_ISREG(status.st_mode);
    if (regular)
        core->modified = status.st_mtim;
    return (regular && open_in_place(core, fd)) || unpack_core(core, fd, error);
}

void core_open_sidecar(struct core *core, const char *path)
{
    struct stat status;
    AUTO_CLOSE const int fd = file_open_regular(path, &status);
    if (fd < 0 && errno == EACCES)
        report_warn(&core->target->findings, "%s cannot be read: %m", path);
    if (fd < 0)
        return;
    const char *label = arena_strdup(&core->target->arena, path);
    uint8_t start[START_SIZE];
    const size_t count = core->sidecars.count;
    if (!sidecar_recognize((struct span){start, file_read_at(fd, 0, start, sizeof start)})) {
        struct collector collector = {.core = core, .label = label};
        struct unpack_result result;
        struct error unused;
        unpack(fd, &(struct unpack_client){measure, take, &collector}, &result, &unused);
    }
    if (core->sidecars.count == count)
        add_sidecar(core, label, fd);
}
