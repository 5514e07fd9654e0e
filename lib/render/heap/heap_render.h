/* Prints the report of a heap as text, JSON or a page. */
#pragma once

#include "render/document.h"
#include "report/heap_report.h"

struct heap_view {
    const struct heap_report *report;
    const struct heap_growth *growth; /* NULL unless there is an earlier report. */
    bool all_classes;                 /* In text. JSON always has all. */
};

/* The writer is from `document_open`, for the same format. */
void heap_render(struct writer *out, enum format format, const struct heap_view *view);

/* The three formats. The page is the text, marked up, around a picture. */
void print_heap_answer(struct writer *out, const struct heap_view *view);
void print_heap_classes(struct writer *out, const struct heap_view *view);
void print_heap_json(struct writer *out, const struct heap_view *view);

/* "int[][]" for "[[I". The caller frees the result. */
char *source_class_name(const char *name);
