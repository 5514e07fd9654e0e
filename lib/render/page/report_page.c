/* The page of the stacks. Its findings and stacks are the text report's, marked up; scripts draw
 * the graphs from the JSON that follows each process. */
#include "io/json_value.h"
#include "render/flames.h"
#include "render/page/page.h"
#include "render/page/parties.h"

enum { FINDING_LINES = 80 };

void print_html_head(const struct printer *printer)
{
    begin_page(printer->out, PAGE_GRAPHS, "corestack",
               printer->options->several ? NULL : &printer->report->process);
}

void print_html_foot(struct writer *out)
{
    end_page(out, PAGE_GRAPHS);
}

static json_object *group_json(const struct printer *printer, const struct group *group,
                               struct flames *flames)
{
    json_object *object = json_object_new_object();
    struct writer scratch = {0};
    value_set(object, "idle", json_object_new_boolean(group->role == ROLE_IDLE_SERVICE));
    const struct view_thread common = group_common_stack(group, 0);
    flames_trace(flames, printer, &common);
    VEC_EACH (label, &flames->path) {
        writer_put(&scratch, label == flames->path.items ? "" : " ");
        writer_decimal(&scratch, *label);
    }
    value_set(object, "path", value_text(writer_take(&scratch)));
    VEC_FREE(&scratch.bytes);
    return value_freeze(object);
}

static void print_graph_data(const struct printer *printer, const struct groups *groups)
{
    struct flames flames = {0};
    json_object *root = json_object_new_object(), *list = value_set_array(root, "groups");
    VEC_EACH (group, &groups->list)
        json_object_array_add(list, group_json(printer, group, &flames));
    json_object *labels = value_set_array(root, "labels"), *kinds = value_set_array(root, "kinds");
    VEC_EACH (label, &flames.labels) {
        json_object_array_add(labels, value_text(label->text));
        json_object_array_add(kinds, json_object_new_int((int32_t)label->kind));
    }
    value_set(root, "waits", parties_json(printer, groups));
    print_page_data(printer->out, root);
    flames_free(&flames);
}

void print_html(const struct printer *printer)
{
    struct writer *out = printer->out;
    struct groups groups;
    groups_build(&groups, printer->report, &printer->view, &printer->waits,
                 !printer->options->full);
    writer_tag(out, "<article>\n<pre class=header>");
    print_header(printer, &groups);
    writer_tag(out, "</pre>\n");
    print_findings(printer, printer->options->full ? SIZE_MAX : FINDING_LINES);
    if (printer->view.threads.count > 1) {
        writer_tag(out, "<pre class='summary table'>");
        print_summary(printer, &groups);
        writer_tag(out, "</pre>\n");
    }
    writer_tag(out, "<section class=threads><h2>Threads</h2>\n");
    VEC_EACH (group, &groups.list) {
        writer_tag(out, "<details>");
        print_group(printer, group, NULL);
        writer_tag(out, "</details>\n");
    }
    writer_tag(out, "</section>\n<details class=sources><summary>What was read, and where the "
                    "symbols came from</summary><pre>");
    print_explanation(printer, &groups);
    writer_tag(out, "</pre></details>\n");
    print_graph_data(printer, &groups);
    writer_tag(out, "</article>\n");
    groups_free(&groups);
}
