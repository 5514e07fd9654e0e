/* Gets at the bytes of a core and its sidecars, however they are wrapped, or says what else the
 * file is. */
#include "core/core_state.h"
#include "format/sidecar.h"
#include "io/unpack.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistr.h>

#define TAKE_ONE "take a core with `snapcore PID`"
#define ARCHIVED_SIDECAR "the one in the archive"
#define MAGIC(text) text, sizeof(text) - 1

enum { START_SIZE = 512, MACHINE_OFFSET = offsetof(Elf32_Ehdr, e_machine) };

/* What people hand over in place of a core. */
static const struct {
    const char *magic;
    size_t size;
    bool anywhere;
    const char *advice;
} OTHER_FILES[] = {
    {MAGIC(SIDECAR_MANIFEST), false,
     "is a sidecar, not a core; name the core, and its sidecar is found beside it"},
    {MAGIC("JAVA PROFILE "), false,
     "is a Java heap dump, not a core; open it in a heap analyser, or " TAKE_ONE},
    {MAGIC("FLR\0"), false, "is a Flight Recorder file, not a core; read it with `jfr print`"},
    {MAGIC("ProblemType: "), false,
     "is an apport report; run `apport-unpack REPORT DIR`, then name DIR/CoreDump"},
    {MAGIC("7z\xbc\xaf"), false, "is a 7-Zip archive; unpack it and name the core"},
    {MAGIC("\xff\xfe"), false,
     "is UTF-16 text; if Windows PowerShell's > wrote it, that ruined it: capture again from cmd"},
    {MAGIC("MDMP"), false, "is a minidump, not a Linux core; open it in a minidump debugger"},
    {MAGIC("\xcf\xfa\xed\xfe"), false, "is a macOS file, not a Linux core; open it in lldb"},
    {MAGIC("KDUMP"), false, "is a dump of the kernel, not of a process; open it in `crash`"},
    {MAGIC("the Java Runtime Environment"), true,
     "is a JVM's hs_err log, not a core; its \"Core dump\" line says where the core went"},
    {MAGIC("Full thread dump"), true,
     "is a thread dump, not a core; read it as it is, or " TAKE_ONE},
};

static const char *cpu_name(uint64_t machine)
{
    static const struct {
        uint16_t machine;
        const char *name;
    } cpus[] = {{EM_ARM, "32-bit Arm"}, {EM_PPC, "PowerPC"},
                {EM_PPC64, "ppc64"},    {EM_S390, "s390"},
                {EM_MIPS, "MIPS"},      {EM_RISCV, "RISC-V"},
                {EM_SPARC, "SPARC"},    {EM_SPARC32PLUS, "SPARC"},
                {EM_SPARCV9, "SPARC"},  {EM_IA_64, "Itanium"},
                {EM_68K, "m68k"},       {EM_SH, "SuperH"},
                {EM_PARISC, "PA-RISC"}, {EM_ALPHA, "Alpha"},
                {EM_CSKY, "C-SKY"},     {258, "LoongArch"},
                {EM_X86_64, "x32"},     {EM_AARCH64, "big-endian or ILP32 aarch64"}};
    for (size_t i = 0; i < ARRAY_SIZE(cpus); i++)
        if (cpus[i].machine == machine)
            return cpus[i].name;
    return "an unknown CPU";
}

static uint16_t header_half(struct span start, size_t offset)
{
    const uint16_t value = (uint16_t)span_uint(start, offset, 2);
    return start.data[EI_DATA] == ELFDATA2MSB ? __builtin_bswap16(value) : value;
}

/* What a file is, if it is no core that we can read. */
struct mistake {
    struct error why; /* With what to do, as the rest of a sentence that starts with its name. */
    bool was_core;    /* Of another CPU, or before it was ruined. */
};

/* A shell or an editor that takes a binary file for text replaces each byte above 127 with several.
 * By chance, a file's first bytes do not hold that many valid sequences and no invalid one. */
static bool was_taken_for_text(struct span start)
{
    enum { MIN_SEQUENCES = 8, LONGEST_SEQUENCE = 4 };
    const uint8_t *end = start.data + start.size, *invalid = u8_check(start.data, start.size);
    size_t sequences = 0;
    for (const uint8_t *at = start.data; at < end; at++)
        sequences += *at >= 0xc0;
    return sequences >= MIN_SEQUENCES && memchr(start.data, 0, start.size) &&
           (!invalid || end - invalid < LONGEST_SEQUENCE);
}

/* It must also name files that are big-endian or cut short. */
static bool check_elf(struct span start, struct mistake *out)
{
    struct error *why = &out->why;
    if (start.size < sizeof(Elf64_Ehdr))
        return error_set(why, "is cut short within its ELF header; get a whole copy");
    const uint16_t type = header_half(start, EI_NIDENT),
                   machine = header_half(start, MACHINE_OFFSET);
    if (type != ET_CORE)
        return error_set(why, "is %s, not a core; name the core, and give this file with --exe",
                         type == ET_REL ? "an object file" : "an executable or a library");
    const uint8_t class = start.data[EI_CLASS], order = start.data[EI_DATA];
    if ((class != ELFCLASS32 && class != ELFCLASS64) ||
        (order != ELFDATA2LSB && order != ELFDATA2MSB))
        return error_set(why, "has a damaged ELF header; get another copy");
    out->was_core = order != ELFDATA2LSB || !arch_find(machine, class);
    return !out->was_core ||
           error_set(why,
                     "is a core of %s (ELF machine %u), and only x86-64, aarch64 and i386 are "
                     "supported; try gdb-multiarch",
                     cpu_name(machine), machine);
}

static bool is_supported_core(struct span start, struct mistake *out)
{
    struct error *why = &out->why;
    out->was_core = false;
    start.size = MIN(start.size, START_SIZE);
    if (!start.size)
        return error_set(why,
                         "is empty; check `ulimit -c` and the free space where it was written");
    const bool is_elf = start.size >= SELFMAG && memcmp(start.data, ELFMAG, SELFMAG) == 0;
    if ((is_elf || !unpack_recognizes(start)) && was_taken_for_text(start)) {
        out->was_core = is_elf;
        return error_set(why, "was converted to UTF-8 text on its way here, which ruined it; copy "
                              "it again as binary, or as base64");
    }
    if (is_elf)
        return check_elf(start, out);
    for (size_t i = 0; i < ARRAY_SIZE(OTHER_FILES); i++)
        if (memmem(start.data,
                   OTHER_FILES[i].anywhere ? start.size : MIN(start.size, OTHER_FILES[i].size),
                   OTHER_FILES[i].magic, OTHER_FILES[i].size))
            return error_set(why, "%s", OTHER_FILES[i].advice);
    if (start.size > SELFMAG && !span_uint(start, 0, SELFMAG))
        return error_set(why, "has no ELF header, as when gcore runs out of disk; " TAKE_ONE);
    return error_set(why, "is %snot a core; " TAKE_ONE,
                     memchr(start.data, 0, start.size) ? "" : "text, ");
}

/* Takes the first core, and any sidecars, from what is unpacked. */
struct collector {
    struct core *core;
    const char *label;
    bool wants_core, measured_core;
    size_t other_cores;
    struct mistake mistake; /* The first core that is of no use, or else the last unwanted file. */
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
    AUTO_VEC elf_segment_list segments = {0};
    elf_parse_segments(table, header.wide, &segments);
    VEC_EACH (segment, &segments)
        if (segment->file_size)
            end = MAX(end, segment->offset + segment->file_size);
    return end;
}

static uint64_t measure(void *self, struct span start)
{
    struct collector *collector = self;
    struct mistake mistake;
    collector->measured_core = is_supported_core(start, &mistake);
    if (collector->measured_core) {
        const struct core *core = collector->core;
        const bool wanted =
            collector->wants_core &&
            (!core->input || (core->archive && core->archive->cores.count + 1 < MAX_SIDECARS));
        collector->other_cores += !wanted;
        return wanted ? declared_size(start) : 0;
    }
    if (!collector->mistake.was_core)
        collector->mistake = mistake;
    return sidecar_recognize(start) && collector->core->sidecars.count < MAX_SIDECARS
               ? MAX_SIDECAR_SIZE
               : 0;
}

static void add_sidecar(struct core *core, const char *label, int fd)
{
    VEC_PUSH(&core->sidecars, (struct sidecar_file){label, file_map(fd)});
}

static void take(void *self, int fd)
{
    struct collector *collector = self;
    struct core *core = collector->core;
    if (collector->measured_core && core->input) {
        VEC_PUSH(&core->archive->cores, fd);
    } else if (collector->measured_core) {
        core->input = input_open(fd);
    } else {
        add_sidecar(core, collector->label, fd);
        if (core->archive && collector->wants_core)
            VEC_PUSH(&core->archive->sidecars, fd);
        else
            close(fd);
    }
}

static bool take_from_archive(struct core *core)
{
    struct core_archive *archive = core->archive;
    core->input = input_open(archive->cores.items[archive->opened++]);
    core->wrapping = ", in an archive";
    VEC_EACH (sidecar, &archive->sidecars)
        add_sidecar(core, ARCHIVED_SIDECAR, *sidecar);
    return true;
}

void core_archive_free(struct core_archive *archive)
{
    for (size_t i = archive->opened; i < archive->cores.count; i++)
        close(archive->cores.items[i]);
    VEC_EACH (fd, &archive->sidecars)
        close(*fd);
    VEC_FREE(&archive->cores);
    VEC_FREE(&archive->sidecars);
}

static bool unpack_core(struct core *core, int fd, struct error *error)
{
    struct collector collector = {.core = core, .label = ARCHIVED_SIDECAR, .wants_core = true};
    is_supported_core((struct span){NULL, 0}, &collector.mistake);
    struct unpack_result result;
    if (!unpack(fd, &(struct unpack_client){measure, take, &collector}, &result, error))
        return false;
    if (!core->input && collector.mistake.was_core)
        return error_set(error, "%s", collector.mistake.why.text);
    if (!core->input && result.damage[0])
        return error_set(error,
                         "is cut short or damaged before any core (%s); get a whole copy, or "
                         "pipe it through its own decompressor",
                         result.damage);
    if (!core->input && result.too_deep)
        return error_set(error,
                         "has no core within the limit of %d layers of compression and archives; "
                         "unpack the core yourself",
                         MAX_UNPACKED_LAYERS);
    if (!core->input && result.archived)
        return error_set(error, "is an archive with no core in it; " TAKE_ONE);
    if (!core->input)
        return error_set(error, "%s", collector.mistake.why.text);
    struct diagnostics *diagnostics = &core->target->diagnostics;
    if (result.damage[0])
        diagnostics_warn(diagnostics, "the input is cut short or damaged: %s", result.damage);
    if (collector.other_cores && core->archive)
        diagnostics_warn(diagnostics,
                         "only the archive's first %d cores were read, which is the limit",
                         MAX_SIDECARS);
    else if (collector.other_cores)
        diagnostics_warn(diagnostics,
                         "the archive holds %zu cores and this is the first; unpack it for the "
                         "others, or give it to corestack compare",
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
    struct mistake unused;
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

/* What a file in a folder may be, from least to most likely the core that is meant. */
enum candidate { NO_CANDIDATE, WRAPPED_FILE, PLAIN_CORE };

static enum candidate judge_file(const char *path)
{
    struct stat status;
    struct mistake unused;
    uint8_t bytes[START_SIZE];
    AUTO_CLOSE const int fd = file_open_regular(path, &status);
    const struct span start = {bytes, fd < 0 ? 0 : file_read_at(fd, 0, bytes, sizeof bytes)};
    if (is_supported_core(start, &unused))
        return PLAIN_CORE;
    const char *name = lbasename(path);
    return unpack_recognizes(start) && !sidecar_recognize(start) && !strstr(name, SIDECAR_SUFFIX) &&
                   !strstr(name, ".jar") && !strstr(name, ".log") && !strstr(name, ".hprof")
               ? WRAPPED_FILE
               : NO_CANDIDATE;
}

const char *core_in_folder(const char *path, struct arena *arena, struct error *error)
{
    DIR *folder = opendir(path);
    if (!folder)
        return path;
    const char *found = NULL, *other = NULL;
    enum candidate best = WRAPPED_FILE;
    const struct dirent *entry;
    for (size_t i = 0; i < MAX_FOLDER_ENTRIES && (entry = readdir(folder)); i++) {
        AUTO_FREE char *file = xasprintf("%s/%s", path, entry->d_name);
        const enum candidate kind = judge_file(file);
        if (kind >= best) {
            other = kind == best ? found : NULL;
            found = arena_strdup(arena, file);
            best = kind;
        }
    }
    closedir(folder);
    if (!found)
        error_set(error, "%s is a directory with no core that you may read in it; name the core",
                  path);
    else if (other)
        error_set(error, "%s holds more than one capture, such as %s and %s; name the one to read",
                  path, lbasename(other), lbasename(found));
    return other ? NULL : found;
}

bool core_open_input(struct core *core, const char *path, struct error *error)
{
    if (core->archive && core->archive->opened < core->archive->cores.count)
        return take_from_archive(core);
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
        diagnostics_warn(&core->target->diagnostics, "%s cannot be read: %m", path);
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
