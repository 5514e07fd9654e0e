#include "render/scene.h"

struct renderer {
    struct writer out;
    const struct render_options *options;
    bool started;
};

struct renderer *render_open(FILE *file, const struct render_options *options)
{
    struct renderer *renderer = xcalloc(1, sizeof *renderer);
    renderer->options = options;
    renderer->out.file = file;
    if (options->format == FORMAT_HTML)
        renderer->out.markup = MARKUP_HTML;
    else if (options->format == FORMAT_TEXT && options->colour)
        renderer->out.markup = MARKUP_ANSI;
    return renderer;
}

bool scene_selects_any(const struct scene *scene, const waiter_list *waiters)
{
    VEC_EACH (waiter, waiters)
        if (view_find(&scene->view, (*waiter)->thread)->selected ||
            ((*waiter)->owner && view_find(&scene->view, (*waiter)->owner)->selected))
            return true;
    return false;
}

static void print_scene(const struct scene *scene, bool first)
{
    switch (scene->options->format) {
    case FORMAT_TEXT:
        if (!first)
            writer_put(scene->out, "\n========================================\n\n");
        print_text(scene);
        break;
    case FORMAT_JSON:
        print_json(scene);
        break;
    case FORMAT_JSTACK:
        print_jstack(scene);
        break;
    case FORMAT_FOLDED:
        print_folded(scene);
        break;
    case FORMAT_HTML:
        if (first)
            print_html_head(scene);
        print_html(scene);
        break;
    }
}

enum render_result render_report(struct renderer *renderer, const struct report *report)
{
    struct scene scene = {.out = &renderer->out, .options = renderer->options, .report = report};
    view_build(&scene.view, report, &scene.options->filter);
    enum render_result result = RENDERED_NOTHING;
    if (scene.view.threads.count || !scene.options->filter.threads.count) {
        findings_compute(&scene.findings, report);
        print_scene(&scene, !renderer->started);
        writer_flush(scene.out);
        renderer->started = true;
        findings_free(&scene.findings);
        result = scene.view.short_stacks || report->diagnostics.incomplete ? RENDERED_PART
                                                                           : RENDERED_WHOLE;
    }
    view_free(&scene.view);
    return result;
}

int render_error(const struct renderer *renderer)
{
    return renderer->out.error;
}

int render_close(struct renderer *renderer)
{
    if (renderer->started && renderer->options->format == FORMAT_HTML)
        print_html_foot(&renderer->out);
    writer_flush(&renderer->out);
    const int error = renderer->out.error;
    VEC_FREE(&renderer->out.bytes);
    free(renderer);
    return error;
}
