/* What happens when there is no more memory: one message, and the status that means no result.
 *
 * Left to themselves the libraries differ. libdw exits with 1, which would mean a partial report.
 * libelf, json-c and libarchive fail as they do on a damaged file, so a report would silently lack
 * names, or blame its input. They all get their memory from malloc, so we check its result. */
#include "cli.h"

#include <errno.h>

static int status_without_memory;
static const char *remedy_without_memory;
static pid_t program;

/* It allocates nothing. What is buffered of an unfinished report is dropped. */
static void leave(void)
{
    /* A forked sandbox has a cap of its own, and an exit handler that tells of reaching it. */
    if (getpid() != program)
        exit(EXIT_FAILURE);
    fprintf(stderr, "%s: out of memory; %s\n", program_invocation_short_name,
            remedy_without_memory);
    _exit(status_without_memory);
}

void cli_handle_lack_of_memory(int failure_status, const char *remedy)
{
    program = getpid();
    status_without_memory = failure_status;
    remedy_without_memory = remedy;
    /* xmalloc_failed runs these handlers before it would exit with 1. */
    xmalloc_set_program_name(program_invocation_short_name);
    xatexit(leave);
}

#ifndef __has_feature
#define __has_feature(name) 0 // NOLINT(bugprone-reserved-identifier)
#endif

/* AddressSanitizer has an allocator of its own. */
#if !defined __SANITIZE_ADDRESS__ && !__has_feature(address_sanitizer)

/* A program's own malloc takes the place of glibc's in every shared library. In a static link that
 * would be a second definition, so there the linker's --wrap sends the calls here. */
#ifdef STATIC_TOOLS
#define IN_PLACE_OF(name) __asm__("__wrap_" name)
#else
#define IN_PLACE_OF(name) __asm__(name)
#endif

void *glibc_malloc(size_t size) __asm__("__libc_malloc");
void *glibc_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *glibc_realloc(void *block, size_t size) __asm__("__libc_realloc");
void *checked_malloc(size_t size) IN_PLACE_OF("malloc");
void *checked_calloc(size_t count, size_t size) IN_PLACE_OF("calloc");
void *checked_realloc(void *block, size_t size) IN_PLACE_OF("realloc");

static void *check(void *block, size_t size)
{
    if (!block && size && size < IMPLAUSIBLE_SIZE && program)
        leave();
    return block;
}

void *checked_malloc(size_t size)
{
    return check(glibc_malloc(size), size);
}

void *checked_calloc(size_t count, size_t size)
{
    size_t total;
    return check(glibc_calloc(count, size),
                 __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total);
}

void *checked_realloc(void *block, size_t size)
{
    return check(glibc_realloc(block, size), size);
}

#endif
