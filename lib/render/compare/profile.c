#include "render/compare/compare_render.h"

#include "base/intern.h"
#include "render/printer.h"

struct sample {
    const char *stack;
    uint64_t count;
};

struct profile {
    VEC(struct sample) samples;
    struct intern stacks;
    struct arena arena;
};

/* Each line is a stack, a space and a count. */
static void add_lines(struct profile *profile, const char *text)
{
    for (const char *end; (end = strchr(text, '\n')); text = end + 1) {
        const char *space = memrchr(text, ' ', (size_t)(end - text));
        const size_t length = (size_t)(space - text);
        const uint32_t number = intern_add(&profile->stacks, text, length);
        if (number >= profile->samples.count)
            VEC_PUSH(&profile->samples,
                     (struct sample){arena_string(&profile->arena, text, length), 0});
        profile->samples.items[number].count += strtoull(space, NULL, 10);
    }
}

enum render_result print_profile(struct writer *out, const struct render_options *options,
                                 const moment_list *moments)
{
    struct profile profile = {0};
    struct writer scratch = {0};
    bool is_part = false;
    VEC_EACH (moment, moments) {
        struct printer printer = {
            .out = &scratch, .options = options, .report = &(*moment)->report};
        view_build(&printer.view, printer.report, &options->filter);
        print_folded(&printer);
        is_part |= printer.view.short_stacks || printer.report->diagnostics.incomplete;
        view_free(&printer.view);
        add_lines(&profile, writer_take(&scratch));
    }
    VEC_EACH (sample, &profile.samples) {
        writer_put(out, sample->stack);
        writer_put(out, " ");
        writer_decimal(out, sample->count);
        writer_end_line(out);
    }
    const bool is_empty = !profile.samples.count;
    VEC_FREE(&profile.samples);
    VEC_FREE(&scratch.bytes);
    intern_free(&profile.stacks);
    arena_free(&profile.arena);
    return is_empty ? RENDERED_NOTHING : is_part ? RENDERED_PART : RENDERED_WHOLE;
}
