/* One report on its way out, and the printers that take it. Private to this folder. */
#pragma once

#include "render/render.h"
#include "render/writer.h"
#include "report/groups.h"

struct scene {
    struct writer *out;
    const struct render_options *options;
    const struct report *report;
    struct view view;
    struct findings findings;
};

void print_text(const struct scene *scene);
void print_json(const struct scene *scene);
void print_jstack(const struct scene *scene);
void print_folded(const struct scene *scene);

/* A page has one head and one foot, around any number of processes. */
void print_html_head(const struct scene *scene);
void print_html(const struct scene *scene);
void print_html_foot(struct writer *out);

/* The parts that the text and the page share. */
enum { WARNINGS_IN_HEADER = 2 }; /* The rest follow the findings. */
void print_header(const struct scene *scene, const struct groups *groups);
/* `lines` is the room for those that must be on the first screen. */
void print_findings(const struct scene *scene, size_t lines);
void print_group(const struct scene *scene, const struct group *group);
void print_explanation(const struct scene *scene, const struct groups *groups);

/* Whether the filter selects any of the waiters or their owners. */
bool scene_selects_any(const struct scene *scene, const waiter_list *waiters);
