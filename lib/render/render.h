/* Prints reports in one of the formats. */
#pragma once

#include "render/document.h"
#include "report/view.h"

/* The jstack and folded formats are read by other people's programs, and have no place for
 * warnings or explanations. */
static inline bool format_has_remarks(enum format format)
{
    return format != FORMAT_JSTACK && format != FORMAT_FOLDED;
}

/* Zeroed, it gives the default text report. */
struct render_options {
    enum format format;
    struct view_filter filter;
    bool signatures;
    bool full;    /* No grouping, folding or shortening. */
    bool values;  /* The registers of a crash with their raw values. */
    bool explain; /* Text: the explanation in place of the report. JSON: beside it. */
    bool colour;
    bool several; /* More than one process may follow. */
};

enum render_result {
    RENDERED_WHOLE,
    RENDERED_PART,   /* A stack is short, or the report says that something else is missing. */
    RENDERED_NOTHING /* The filter selects no thread. */
};

struct renderer;

/* The file and the options must outlive the renderer. Nothing is written before a report is. */
struct renderer *render_open(FILE *file, const struct render_options *options);
/* The report is flushed to the file, and not needed afterwards. */
enum render_result render_report(struct renderer *renderer, const struct report *report);
/* The errno of the first write that failed, or 0. */
int render_error(const struct renderer *renderer);
/* Ends the output and frees the renderer. Returns the last value of `render_error`. */
int render_close(struct renderer *renderer);
