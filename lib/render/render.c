#include "render/printer.h"

struct renderer {
    struct writer out;
    const struct render_options *options;
    bool started;
};

struct renderer *render_open(FILE *file, const struct render_options *options)
{
    struct renderer *renderer = xcalloc(1, sizeof *renderer);
    renderer->options = options;
    renderer->out = document_open(file, options->format, options->colour);
    return renderer;
}

static void print_report(const struct printer *printer, bool first)
{
    switch (printer->options->format) {
    case FORMAT_TEXT:
        if (!first)
            writer_put(printer->out, "\n========================================\n\n");
        print_text(printer);
        break;
    case FORMAT_JSON:
        print_json(printer);
        break;
    case FORMAT_JSTACK:
        print_jstack(printer);
        break;
    case FORMAT_FOLDED:
        print_folded(printer);
        break;
    case FORMAT_HTML:
        if (first)
            print_html_head(printer);
        print_html(printer);
        break;
    }
}

enum render_result render_report(struct renderer *renderer, const struct report *report)
{
    struct printer printer = {
        .out = &renderer->out, .options = renderer->options, .report = report};
    view_build(&printer.view, report, &printer.options->filter);
    enum render_result result = RENDERED_NOTHING;
    if (printer.view.threads.count || !printer.options->filter.threads.count) {
        wait_graph_build(&printer.waits, report);
        findings_collect(&printer);
        print_report(&printer, !renderer->started);
        writer_flush(printer.out);
        renderer->started = true;
        findings_free(&printer);
        wait_graph_free(&printer.waits);
        result = printer.view.short_stacks || report->diagnostics.incomplete ? RENDERED_PART
                                                                             : RENDERED_WHOLE;
    }
    view_free(&printer.view);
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
    const int error = document_close(&renderer->out);
    free(renderer);
    return error;
}
