#include "native/symbols/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

enum { MAX_HARMLESS_REFERENCES = 8 };
static const struct allowance FOR_SLOW_NAMES = {.bytes = 32 * MIB, .microseconds = 500000};

struct demangling {
    char text[MAX_NAME];
    size_t length;
    jmp_buf stop;
};

/* A short name can expand without end. The demangler has no other way to be stopped, and keeps its
 * state on the stack. */
static void append_piece(const char *piece, size_t length, void *context)
{
    struct demangling *demangling = context;
    if (length > sizeof demangling->text - demangling->length)
        longjmp(demangling->stop, 1);
    memcpy(demangling->text + demangling->length, piece, length);
    demangling->length += length;
}

static bool demangle(const char *name, struct demangling *out)
{
    if (setjmp(out->stop))
        return false;
    out->length = 0;
    /* Rust's older scheme is also valid C++. */
    if (rust_demangle_callback(name, DMGL_PARAMS | DMGL_ANSI, append_piece, out))
        return true;
    out->length = 0;
    return cplus_demangle_v3_callback(name, DMGL_PARAMS | DMGL_ANSI, append_piece, out);
}

/* It can also work without end and print nothing: on Rust's newer scheme, and while it searches a
 * C++ name for a parameter pack. Each back reference ends in "_", and at most doubles that search.
 */
static bool may_take_long(const char *name)
{
    size_t references = 0;
    for (const char *at = name; *at; at++)
        references += *at == '_';
    return starts_with(name, "_R") ||
           (name[0] == '_' && references > MAX_HARMLESS_REFERENCES &&
            (strstr(name, "Dp") || strstr(name, "sp") || strstr(name, "sZ")));
}

static void answer_slow_name(void *unused, struct span name, byte_buffer *answer)
{
    (void)unused;
    struct demangling demangling;
    if (demangle((const char *)name.data, &demangling))
        byte_buffer_append(answer, demangling.text, demangling.length);
}

static const char *demangle_in_sandbox(struct demangler *demangler, struct arena *arena,
                                       const char *name)
{
    if (!demangler->sandbox)
        demangler->sandbox = sandbox_open(answer_slow_name, NULL, FOR_SLOW_NAMES, NULL);
    const struct span answer =
        sandbox_ask(demangler->sandbox, (struct span){(const uint8_t *)name, strlen(name) + 1});
    return answer.size ? arena_string(arena, answer.data, answer.size) : name;
}

static const char *cut_copy(struct arena *arena, const char *name, size_t length)
{
    return length > MAX_NAME ? arena_printf(arena, "%.*s…", MAX_NAME, name)
                             : arena_string(arena, name, length);
}

const char *copy_name(struct arena *arena, const char *name)
{
    return cut_copy(arena, name, strnlen(name, MAX_NAME + 1));
}

const char *demangle_name(struct demangler *demangler, struct arena *arena, const char *name)
{
    const size_t length = strnlen(name, MAX_NAME + 1);
    const char *version = memchr(name, '@', length);
    const char *bare = cut_copy(arena, name, version ? (size_t)(version - name) : length);
    if (may_take_long(bare))
        return demangle_in_sandbox(demangler, arena, bare);
    struct demangling demangling;
    return demangle(bare, &demangling) ? arena_string(arena, demangling.text, demangling.length)
                                       : bare;
}
