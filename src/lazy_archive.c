/* Loads libarchive on its first use. It brings libxml2, ICU and the C++ library with it, and
 * loading them would double the time that the program takes to start. A plain core needs none of
 * them.
 *
 * The linker leaves libarchive out as long as each of its functions that we call is listed here. */
#include "base/common.h"
#include "cli.h"
#include "session.h"

#ifndef STATIC_TOOLS

#include <archive.h>
#include <archive_entry.h>
#include <dlfcn.h>

_Static_assert(ARCHIVE_VERSION_NUMBER / 1000000 == 3, "libarchive's file has another name");

static void *find(const char *name)
{
    void *library = dlopen("libarchive.so.13", RTLD_LAZY);
    void *function = library ? dlsym(library, name) : NULL;
    if (function)
        return function;
    const char *why = dlerror();
    /* The dynamic linker gives no error number. */
    if (strstr(why, " map "))
        xmalloc_failed(0);
    cli_say("%s; install libarchive, which this input needs", why);
    _exit(EXIT_NO_REPORT);
}

/* The compiler checks each against the library's own declaration. */
#define FORWARD(result, name, parameters, ...)                                                     \
    __attribute__((visibility("hidden"))) result name parameters                                   \
    {                                                                                              \
        static __typeof__(name) *real;                                                             \
        real = real ?: (__typeof__(name) *)find(#name);                                            \
        return real(__VA_ARGS__);                                                                  \
    }

typedef struct archive *archive;
typedef struct archive_entry *entry;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
// clang-format off
FORWARD(const char *, archive_error_string, (archive a), a)
FORWARD(const char *, archive_filter_name, (archive a, int index), a, index)
FORWARD(int, archive_format, (archive a), a)

FORWARD(mode_t, archive_entry_filetype, (entry e), e)
FORWARD(void, archive_entry_free, (entry e), e)
FORWARD(entry, archive_entry_new, (void))
FORWARD(const char *, archive_entry_pathname, (entry e), e)
FORWARD(void, archive_entry_set_mode, (entry e, mode_t mode), e, mode)
FORWARD(void, archive_entry_set_mtime, (entry e, time_t time, long ns), e, time, ns)
FORWARD(void, archive_entry_set_pathname, (entry e, const char *name), e, name)
FORWARD(void, archive_entry_set_size, (entry e, la_int64_t size), e, size)
FORWARD(la_int64_t, archive_entry_size, (entry e), e)
FORWARD(void, archive_entry_sparse_add_entry, (entry e, la_int64_t at, la_int64_t size), e, at, size)

FORWARD(int, archive_read_append_filter, (archive a, int filter), a, filter)
FORWARD(la_ssize_t, archive_read_data, (archive a, void *out, size_t size), a, out, size)
FORWARD(int, archive_read_data_block, (archive a, const void **out, size_t *size, la_int64_t *at),
        a, out, size, at)
FORWARD(int, archive_read_free, (archive a), a)
FORWARD(archive, archive_read_new, (void))
FORWARD(int, archive_read_next_header, (archive a, entry *out), a, out)
FORWARD(int, archive_read_open, (archive a, void *source, archive_open_callback *opener,
                                 archive_read_callback *reader, archive_close_callback *closer),
        a, source, opener, reader, closer)
FORWARD(int, archive_read_open_fd, (archive a, int fd, size_t block), a, fd, block)
FORWARD(int, archive_read_open_memory, (archive a, const void *bytes, size_t size), a, bytes, size)
FORWARD(int, archive_read_support_filter_gzip, (archive a), a)
FORWARD(int, archive_read_support_format_raw, (archive a), a)
FORWARD(int, archive_read_support_format_tar, (archive a), a)
FORWARD(int, archive_read_support_format_zip_streamable, (archive a), a)

FORWARD(int, archive_write_close, (archive a), a)
FORWARD(la_ssize_t, archive_write_data, (archive a, const void *bytes, size_t size), a, bytes, size)
FORWARD(int, archive_write_finish_entry, (archive a), a)
FORWARD(int, archive_write_free, (archive a), a)
FORWARD(int, archive_write_header, (archive a, entry e), a, e)
FORWARD(archive, archive_write_new, (void))
FORWARD(int, archive_write_open, (archive a, void *sink, archive_open_callback *opener,
                                  archive_write_callback *writer, archive_close_callback *closer),
        a, sink, opener, writer, closer)
FORWARD(int, archive_write_set_bytes_per_block, (archive a, int size), a, size)
FORWARD(int, archive_write_set_format_pax_restricted, (archive a), a)
FORWARD(int, archive_write_set_format_ustar, (archive a), a)
// clang-format on
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

#endif
