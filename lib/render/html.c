/* One page that needs no other file. The findings and stacks are the text report's, marked up; the
 * page's script draws the graphs from the JSON that follows each process. */
#include "io/json_value.h"
#include "render/flames.h"
#include "render/phrases.h"

enum { FINDING_LINES = 80 };

/* The build makes these of the files page.js and page.html. */
extern const char page_js[], page_html[];

void print_html_head(const struct printer *printer)
{
    begin_page(printer->out, printer->options->several ? NULL : &printer->report->process);
    writer_put(printer->out, page_html);
}

void print_html_foot(struct writer *out)
{
    end_page(out, page_js);
}

/* Null for a thread that is unknown, or that the filter left out. */
static json_object *group_index_json(const struct addrmap *group_of,
                                     const struct report_thread *thread)
{
    const size_t *index = addrmap_find(group_of, (uintptr_t)thread);
    return index ? json_object_new_uint64(*index) : NULL;
}

/* All members of a group wait for the same lock, if for any. */
static void set_wait(json_object *object, const struct waiter *waiter,
                     const struct addrmap *group_of, struct writer *scratch)
{
    json_object *wait = value_set_object(object, "wait");
    put_wanted_lock(scratch, waiter);
    value_set(wait, "lock", value_text(writer_take(scratch)));
    value_set(wait, "owner", group_index_json(group_of, waiter->owner));
    value_set(wait, "holder",
              value_text(waiter->owner ? "held by a thread that is not shown"
                                       : holder_phrase(waiter->wait->holder)));
    value_set(wait, "deadlocked", json_object_new_boolean(waiter->deadlocked));
}

static json_object *group_json(const struct printer *printer, const struct group *group,
                               const struct addrmap *group_of, struct flames *flames)
{
    const struct view_thread *first = group->members.items[0];
    json_object *object = json_object_new_object();
    struct writer scratch = {0};
    put_thread_name(&scratch, first->thread);
    value_set(object, "name", value_text(writer_take(&scratch)));
    value_set(object, "count", json_object_new_uint64(group->members.count));
    value_set(object, "idle", json_object_new_boolean(group->role == ROLE_IDLE_SERVICE));
    const struct waiter *waiter = wait_graph_waiter(&printer->waits, first->thread);
    if (waiter && waiter->thread == first->thread)
        set_wait(object, waiter, group_of, &scratch);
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
    struct addrmap group_of = {0};
    for (size_t i = 0; i < groups->list.count; i++) {
        const struct report_thread *thread = groups->list.items[i].members.items[0]->thread;
        if (groups->list.items[i].holds_wanted_lock)
            *(size_t *)addrmap_add(&group_of, (uintptr_t)thread, sizeof i) = i;
    }
    json_object *root = json_object_new_object(), *list = value_set_array(root, "groups");
    VEC_EACH (group, &groups->list)
        json_object_array_add(list, group_json(printer, group, &group_of, &flames));
    json_object *labels = value_set_array(root, "labels"), *kinds = value_set_array(root, "kinds");
    VEC_EACH (label, &flames.labels) {
        json_object_array_add(labels, value_text(label->text));
        json_object_array_add(kinds, json_object_new_int((int32_t)label->kind));
    }
    /* As text in a hidden element, it is escaped like all the rest. */
    writer_tag(printer->out, "<div class=data hidden>");
    writer_text(printer->out, value_serialize(root));
    writer_tag(printer->out, "</div>\n");
    json_object_put(root);
    addrmap_free(&group_of);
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
        writer_tag(out, "<pre class=summary>");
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
