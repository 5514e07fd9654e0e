/* What every file needs: fixed-width types, allocation, scope cleanup, small arithmetic.
 *
 * Memory comes from libiberty's xmalloc family, which ends the program when there is none.
 * Sizes that a target supplies are therefore capped before they reach an allocator. */
#pragma once

#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

/* glibc declares these; libiberty must not do so again. */
#define HAVE_DECL_BASENAME 1
#define HAVE_DECL_ASPRINTF 1
#define HAVE_DECL_VASPRINTF 1
#include <libiberty/libiberty.h>

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

/* A request for this much is more likely a damaged size in some file than a real need. If the
 * caller can do without, its failure does not mean that memory has run out. */
#define IMPLAUSIBLE_SIZE GIB

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* libiberty's own two misjudge the length of %zu and %m. */
#define xasprintf allocate_printf
#define xvasprintf allocate_vprintf
char *allocate_printf(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));
char *allocate_vprintf(const char *format, va_list arguments)
    __attribute__((format(printf, 1, 0), returns_nonnull));

/* In a PRINTF_LIKE function: the text that `format` and the arguments after it make. Free it. */
#define FORMAT_ARGUMENTS(format)                                                                   \
    ({                                                                                             \
        va_list arguments_;                                                                        \
        va_start(arguments_, format);                                                              \
        char *text_ = xvasprintf(format, arguments_);                                              \
        va_end(arguments_);                                                                        \
        text_;                                                                                     \
    })

/* Frees the pointer, or closes the descriptor unless it is negative, at the end of its scope. */
#define AUTO_FREE __attribute__((cleanup(free_pointee)))
#define AUTO_CLOSE __attribute__((cleanup(close_pointee)))

static inline void free_pointee(void *pointer)
{
    free(*(void **)pointer);
}

static inline void close_pointee(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

/* `alignment` is a power of two. */
static inline uint64_t align_down(uint64_t value, uint64_t alignment)
{
    return value & ~(alignment - 1);
}

/* As `align_down`. It wraps around to 0 at the top of the address space. */
static inline uint64_t align_up(uint64_t value, uint64_t alignment)
{
    return align_down(value + alignment - 1, alignment);
}

/* memcpy, with no call for the sizes of fields, which nearly all reads of a target have. */
static inline void copy_field(void *out, const void *bytes, size_t size)
{
    if (size == sizeof(uint64_t))
        memcpy(out, bytes, sizeof(uint64_t));
    else if (size == sizeof(uint32_t))
        memcpy(out, bytes, sizeof(uint32_t));
    else
        memcpy(out, bytes, size);
}

/* The three-way comparison that qsort wants. */
static inline int compare_u64(uint64_t left, uint64_t right)
{
    return (left > right) - (left < right);
}

/* Neither may be NULL. */
static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* `prefixes` ends with NULL. False if `text` is NULL. */
static inline bool starts_with_any(const char *text, const char *const *prefixes)
{
    for (; text && *prefixes; prefixes++)
        if (starts_with(text, *prefixes))
            return true;
    return false;
}

#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND (1000 * NS_PER_MS)

/* CLOCK_MONOTONIC, for durations and deadlines. */
static inline uint64_t monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}
