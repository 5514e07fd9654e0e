#include "native/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

enum { MAX_NAME = 4096 };

struct demangling {
    char text[MAX_NAME];
    size_t length;
    jmp_buf too_long;
};

/* A short name can expand without end, and the demangler has no other way to be stopped. */
static void append_piece(const char *piece, size_t length, void *context)
{
    struct demangling *demangling = context;
    if (length > sizeof demangling->text - demangling->length)
        longjmp(demangling->too_long, 1);
    memcpy(demangling->text + demangling->length, piece, length);
    demangling->length += length;
}

static bool demangle(const char *name, struct demangling *out)
{
    if (setjmp(out->too_long))
        return false;
    out->length = 0;
    /* Rust's older scheme is also valid C++. */
    if (rust_demangle_callback(name, DMGL_PARAMS | DMGL_ANSI, append_piece, out))
        return true;
    out->length = 0;
    return cplus_demangle_v3_callback(name, DMGL_PARAMS | DMGL_ANSI, append_piece, out);
}

const char *demangle_name(struct arena *arena, const char *name)
{
    const char *bare = arena_string(arena, name, MIN(strcspn(name, "@"), MAX_NAME));
    struct demangling demangling;
    return demangle(bare, &demangling) ? arena_string(arena, demangling.text, demangling.length)
                                       : bare;
}
