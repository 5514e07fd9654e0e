#include "base/diagnostics.h"

enum { MAX_WARNINGS = 100 };

void diagnostics_warn(struct diagnostics *diagnostics, const char *format, ...)
{
    AUTO_FREE char *text = FORMAT_ARGUMENTS(format);
    bool wanted = diagnostics->warnings.count < MAX_WARNINGS;
    VEC_EACH (warning, &diagnostics->warnings)
        wanted = wanted && strcmp(*warning, text) != 0;
    if (wanted)
        VEC_PUSH(&diagnostics->warnings, arena_strdup(&diagnostics->arena, text));
}

void diagnostics_note(struct diagnostics *diagnostics, const char *topic, const char *text,
                      const char *remedy)
{
    VEC_PUSH(&diagnostics->notes,
             (struct explanation){topic, arena_strdup(&diagnostics->arena, text),
                                  arena_strdup(&diagnostics->arena, remedy)});
}

void diagnostics_merge(struct diagnostics *diagnostics, const struct diagnostics *other)
{
    diagnostics->incomplete |= other->incomplete;
    VEC_EACH (warning, &other->warnings)
        diagnostics_warn(diagnostics, "%s", *warning);
    VEC_EACH (note, &other->notes)
        diagnostics_note(diagnostics, note->topic, note->text, note->remedy);
}

void diagnostics_free(struct diagnostics *diagnostics)
{
    VEC_FREE(&diagnostics->warnings);
    VEC_FREE(&diagnostics->notes);
    arena_free(&diagnostics->arena);
    diagnostics->incomplete = false;
}
