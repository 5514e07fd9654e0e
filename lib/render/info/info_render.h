/* Prints the report of `corestack info` as text, JSON or a page. */
#pragma once

#include "render/document.h"
#include "report/info_report.h"

/* Something that stands out. */
struct info_finding {
    const char *kind;  /* For JSON. */
    const char *title; /* In capitals. */
    const char *text, *remedy;
    bool is_severe;
};

struct info_view {
    const struct info_report *report;
    bool full; /* In text, also the flags that are not set, and the counters. JSON has all. */
    VEC(struct info_finding) findings; /* The most pressing first. */
    struct arena arena;
};

/* The writer is from `document_open`, for the same format. */
void info_render(struct writer *out, enum format format, const struct info_report *report,
                 bool full);

/* Fills `view->findings`. */
void info_find(struct info_view *view);
/* The page is the text, marked up. */
void print_info_text(struct writer *out, const struct info_view *view);
void print_info_json(struct writer *out, const struct info_view *view);

struct memory_kind_names {
    const char *json, *text;
};

struct memory_kind_names memory_kind_names(enum memory_kind kind);
/* Every kind, the largest first, and those of unknown size last. */
void memory_kinds_by_size(const struct memory_account *account, enum memory_kind out[MEMORY_KINDS]);
