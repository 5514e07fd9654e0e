/* Prints a comparison of captures, and the profile that they make together. */
#pragma once

#include "render/render.h"
#include "report/comparison.h"

/* As text, JSON or a page. */
void compare_render(struct writer *out, const struct render_options *options,
                    const struct comparison *comparison);
void print_compare_json(struct writer *out, const struct comparison *comparison);

/* The folded format over all captures: each distinct stack, and how often a thread had it. Returns
 * what `render_report` would for the worst of them. */
enum render_result print_profile(struct writer *out, const struct render_options *options,
                                 const moment_list *moments);
