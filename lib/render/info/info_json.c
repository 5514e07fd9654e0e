#include "io/json_value.h"
#include "render/info/info_render.h"

static json_object *add_item(json_object *array, const char *key, const char *text)
{
    json_object *item = json_object_new_object();
    json_object_array_add(array, item);
    value_set(item, key, value_text(text));
    return item;
}

static void set_number(json_object *object, const char *key, struct info_number number)
{
    value_set(object, key, number.known ? json_object_new_uint64(number.value) : NULL);
}

static struct info_number known(uint64_t value)
{
    return (struct info_number){true, value};
}

static struct info_number unless_zero(uint64_t value)
{
    return (struct info_number){value > 0, value};
}

static void set_memory(json_object *root, const struct memory_account *account)
{
    set_number(root, "resident", known(account->total));
    value_set(root, "residency_recorded", json_object_new_boolean(account->is_recorded));
    set_number(root, "rss_repeats", (struct info_number){account->is_recorded, account->repeated});
    json_object *kinds = value_set_array(root, "memory");
    enum memory_kind order[MEMORY_KINDS];
    memory_kinds_by_size(account, order);
    for (size_t i = 0; i < MEMORY_KINDS; i++) {
        const enum memory_kind kind = order[i];
        json_object *item = add_item(kinds, "kind", memory_kind_names(kind).json);
        set_number(item, "resident",
                   (struct info_number){!account->unknown[kind], account->resident[kind]});
        json_object *ranges = json_object_new_array();
        VEC_EACH (range, &account->ranges[kind]) {
            json_object *ends = json_object_new_array();
            json_object_array_add(ends, value_address(range->start));
            json_object_array_add(ends, value_address(range->end));
            json_object_array_add(ranges, value_freeze(ends));
        }
        value_set(item, "ranges", ranges);
    }
    const struct malloc_census *census = &account->malloc;
    const bool walked = !account->unknown[MEMORY_MALLOC];
    json_object *object = value_set_object(root, "malloc");
    value_set(object, "other_allocator", value_text(account->allocator));
    set_number(object, "arenas", (struct info_number){walked, census->arenas});
    set_number(object, "trimmable", (struct info_number){walked, census->trimmable});
    set_number(object, "unwalked", (struct info_number){walked, census->unwalked});
    set_number(object, "common_size", (struct info_number){walked, census->common_size});
    set_number(object, "common_count", (struct info_number){walked, census->common_count});
}

static void set_figures(json_object *root, const struct info_report *report)
{
    const struct figures *figures = &report->figures;
    json_object *kernel = value_set_object(root, "kernel");
    set_number(kernel, "threads", known(report->threads));
    set_number(kernel, "mappings", known(report->mappings));
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        set_number(kernel, figure_name(figure),
                   (struct info_number){figures->known[figure], figures->values[figure]});
}

static void set_heap(json_object *root, const struct info_report *report)
{
    json_object *spaces = value_set_array(root, "spaces");
    VEC_EACH (space, &report->spaces) {
        json_object *item = add_item(spaces, "name", space->name);
        set_number(item, "used", known(space->used));
        set_number(item, "committed", known(space->committed));
    }
    json_object *collectors = value_set_array(root, "collectors");
    VEC_EACH (collector, &report->collectors) {
        json_object *item = add_item(collectors, "name", collector->name);
        set_number(item, "count", known(collector->count));
        set_number(item, "ms", known(collector->ms));
    }
    value_set(root, "last_gc_cause", value_text(report->last_gc_cause));
    json_object *safepoints = value_set_object(root, "safepoints");
    set_number(safepoints, "count", report->safepoints);
    set_number(safepoints, "ms", report->safepoint_ms);
    set_number(safepoints, "sync_ms", report->safepoint_sync_ms);
}

static void set_usage(json_object *root, const struct info_report *report)
{
    json_object *classes = value_set_object(root, "classes");
    set_number(classes, "loaded", report->classes);
    set_number(classes, "unloaded", report->unloaded_classes);
    set_number(classes, "metaspace_limit", unless_zero(report->metaspace_limit));
    json_object *loaders = value_set_array(root, "loaders");
    VEC_EACH (loader, &report->loaders) {
        json_object *item = add_item(loaders, "class", loader->class_name);
        set_number(item, "count", known(loader->count));
        set_number(item, "classes", known(loader->classes));
    }
    json_object *code = value_set_object(root, "code_cache");
    set_number(code, "used", report->code_used);
    set_number(code, "limit", unless_zero(report->code_limit));
    json_object *direct = value_set_object(root, "direct_buffers");
    set_number(direct, "count", report->direct_count);
    set_number(direct, "bytes", report->direct_bytes);
    set_number(direct, "limit", report->direct_limit);
    set_number(direct, "netty_bytes", report->netty_bytes);
}

static void set_settings(json_object *root, const struct info_report *report)
{
    json_object *flags = value_set_array(root, "flags");
    VEC_EACH (flag, &report->flags) {
        json_object *item = add_item(flags, "name", flag->name);
        value_set(item, "value", value_text(flag->value));
        value_set(item, "origin", value_text(flag->origin));
    }
    json_object *counters = value_set_array(root, "counters");
    VEC_EACH (counter, &report->counters)
        value_set(add_item(counters, "name", counter->name), "value",
                  json_object_new_int64(counter->value));
    if (!report->has_values)
        return;
    VEC_EACH (counter, &report->counter_texts)
        value_set(add_item(counters, "name", counter->name), "value", value_text(counter->value));
    value_set(root, "command", value_text(report->command));
    json_object *arguments = value_set_array(root, "arguments");
    VEC_EACH (argument, &report->arguments)
        json_object_array_add(arguments, value_text(*argument));
    json_object *properties = value_set_array(root, "properties");
    VEC_EACH (property, &report->properties)
        value_set(add_item(properties, "name", property->name), "value",
                  value_text(property->value));
}

void print_info_json(struct writer *out, const struct info_view *view)
{
    const struct info_report *report = view->report;
    json_object *root = document_json(&report->process, &report->jvm, &report->diagnostics, false);
    json_object *findings = value_set_array(root, "findings");
    VEC_EACH (finding, &view->findings) {
        json_object *item = add_item(findings, "kind", finding->kind);
        value_set(item, "text", value_text(finding->text));
        value_set(item, "remedy", value_text(finding->remedy));
    }
    set_memory(root, &report->memory);
    set_figures(root, report);
    set_heap(root, report);
    set_usage(root, report);
    set_settings(root, report);
    print_json_line(out, root);
}
