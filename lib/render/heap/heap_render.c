#include "render/heap/heap_render.h"

#include "io/json_value.h"
#include "render/page/page.h"

/* The page's script draws it from a list of [parent, label, objects, retained bytes]. */
static void print_picture(struct writer *out, const struct heap_report *report)
{
    json_object *list = json_object_new_array();
    VEC_EACH (block, &report->blocks) {
        AUTO_FREE char *name = source_class_name(block->class_name ?: "the live heap");
        AUTO_FREE char *label = xasprintf("%s%s", block->is_class ? "class " : "", name);
        json_object *item = json_object_new_array();
        json_object_array_add(item, json_object_new_uint64(block->parent));
        json_object_array_add(item, value_text(label));
        json_object_array_add(item, json_object_new_uint64(block->count));
        json_object_array_add(item, json_object_new_uint64(block->retained));
        json_object_array_add(list, item);
    }
    writer_tag(out, "<h2>What retains what</h2><div class=graph></div><p class=legend>"
                    "<i class=k0></i>program <i class=k1></i>JDK <i class=k2></i>static fields "
                    "<i class=k3></i>arrays <span>Holders are above. Width is retained bytes. "
                    "Click or press Enter to zoom; arrows move.</span></p>\n");
    print_page_data(out, list);
}

void heap_render(struct writer *out, enum format format, const struct heap_view *view)
{
    const bool has_picture = view->report->blocks.count > 0;
    if (format == FORMAT_JSON) {
        print_heap_json(out, view);
        return;
    }
    const enum page_kind kind = has_picture ? PAGE_HEAP : PAGE_PLAIN;
    begin_page(out, kind, "corestack heap", &view->report->process);
    writer_tag(out, "<article>\n");
    print_heap_answer(out, view);
    if (has_picture)
        print_picture(out, view->report);
    print_heap_classes(out, view);
    writer_tag(out, "</article>\n");
    end_page(out, kind);
}
