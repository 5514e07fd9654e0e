#include "render/page/page.h"

#include "io/json_value.h"

/* The build makes these of the files in this folder. */
extern const char page_css[], graphs_html[], icicle_js[], heap_js[], threads_js[], flames_js[],
    waits_js[];

void begin_page(struct writer *out, enum page_kind kind, const char *command,
                const struct process_identity *process)
{
    if (out->markup != MARKUP_HTML)
        return;
    writer_put(out, "<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n"
                    "<meta name=viewport content='width=device-width,initial-scale=1'>\n"
                    "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
                    "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n<title>");
    writer_put(out, command);
    if (process) {
        writer_printf(out, ": %" PRId32 " ", process->pid);
        writer_text(out, process->name);
    }
    writer_put(out, "</title>\n<style>\n");
    writer_put(out, page_css);
    writer_put(out, "</style>\n<nav><b>");
    writer_put(out, command);
    writer_put(out, "</b>");
    if (kind >= PAGE_THREADS)
        writer_put(out, "<input id=search type=search aria-label=Search placeholder='Search "
                        "threads, functions and locks (press /)'><output id=matches></output>");
    writer_put(out, "</nav>\n");
    writer_put(out, kind == PAGE_GRAPHS ? graphs_html : "");
}

void end_page(struct writer *out, enum page_kind kind)
{
    static const char *const SCRIPTS[][6] = {
        [PAGE_PLAIN] = {NULL},
        [PAGE_HEAP] = {icicle_js, heap_js},
        [PAGE_THREADS] = {icicle_js, threads_js, "startThreads();\n"},
        [PAGE_GRAPHS] = {icicle_js, threads_js, waits_js, flames_js, "startThreads(drawGraphs);\n"},
    };
    for (const char *const *script = SCRIPTS[kind]; *script; script++) {
        writer_tag(out, "<script>\n");
        writer_tag(out, *script);
        writer_tag(out, "</script>\n");
    }
    writer_tag(out, "</html>\n");
}

void print_page_data(struct writer *out, json_object *data)
{
    writer_tag(out, "<div class=data hidden>");
    writer_text(out, value_serialize(data));
    writer_tag(out, "</div>\n");
    json_object_put(data);
}
