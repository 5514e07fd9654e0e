/* A stacks report on its way out, and the functions that print its parts. */
#pragma once

#include "render/findings.h"
#include "render/render.h"
#include "report/abridge.h"

struct printer {
    struct writer *out;
    const struct render_options *options;
    const struct report *report;
    struct view view;
    struct wait_graph waits;
    VEC(struct finding) findings; /* In the order of their kinds. */
    struct arena arena;           /* For what findings point to. */
};

void print_text(const struct printer *printer);
void print_json(const struct printer *printer);
/* Adds the member `summary` to the JSON object. */
void set_summary(struct json_object *root, const struct printer *printer);
void print_jstack(const struct printer *printer);
void print_folded(const struct printer *printer);

/* A page has one head and one foot, around any number of processes. */
void print_html_head(const struct printer *printer);
void print_html(const struct printer *printer);
void print_html_foot(struct writer *out);

/* The parts that the text and the page share. */
enum { WARNINGS_IN_HEADER = 2 }; /* The rest follow the findings. */
void print_header(const struct printer *printer, const struct groups *groups);
/* The view must have a thread. */
void print_summary(const struct printer *printer, const struct groups *groups);
/* With no `abridger` the stack is printed whole. */
void print_group(const struct printer *printer, const struct group *group,
                 struct abridger *abridger);
void print_explanation(const struct printer *printer, const struct groups *groups);
