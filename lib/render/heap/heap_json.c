#include "io/json_value.h"
#include "render/heap/heap_render.h"

static json_object *add_object(json_object *array)
{
    json_object *object = json_object_new_object();
    json_object_array_add(array, object);
    return object;
}

static void set_count(json_object *object, const char *key, uint64_t value)
{
    value_set(object, key, json_object_new_uint64(value));
}

static void set_path(json_object *object, const struct heap_path *path)
{
    static const char *const KINDS[] = {[PATH_STATIC] = "static",
                                        [PATH_FRAME] = "frame",
                                        [PATH_THREAD] = "thread",
                                        [PATH_JNI_GLOBAL] = "jni-global",
                                        [PATH_JNI_LOCAL] = "jni-local",
                                        [PATH_CLASS_LOADER] = "class-loader",
                                        [PATH_VM] = "jvm"};
    json_object *root = value_set_object(object, "root");
    value_set(root, "kind", value_text(KINDS[path->root]));
    value_set(root, "thread", value_text(path->thread));
    value_set(root, "virtual", json_object_new_boolean(path->is_virtual));
    value_set(root, "function", value_text(path->frame.function));
    value_set(root, "file", value_text(path->frame.file));
    value_set(root, "line", value_known(path->frame.line));
    json_object *steps = value_set_array(object, "path");
    for (size_t i = 0; i < path->step_count; i++) {
        const struct path_step *step = &path->steps[i];
        json_object *item = add_object(steps);
        value_set(item, "class", value_text(step->class_name));
        value_set(item, "field", value_text(step->field));
        value_set(item, "static", json_object_new_boolean(step->is_static));
        set_count(item, "count", step->count);
        if (step->key.text)
            value_set(item, "key", value_text(step->key.text));
    }
}

static void set_pile(json_object *object, const struct heap_class *pile)
{
    value_set(object, "class", value_text(pile->name));
    set_count(object, "count", pile->count);
    set_count(object, "retained", pile->retained);
}

static json_object *add_holder(json_object *array, const struct heap_holder *holder)
{
    static const char *const KINDS[] = {
        [HELD_BY_OBJECT] = "object", [HELD_BY_GROUP] = "group", [HELD_BY_LOADERS] = "class-loader"};
    json_object *object = add_object(array);
    value_set(object, "kind", value_text(KINDS[holder->kind]));
    value_set(object, "class", value_text(holder->class_name));
    set_count(object, "count", holder->count);
    set_count(object, "retained", holder->retained);
    value_set(object, "unsure", json_object_new_boolean(holder->is_unsure));
    value_set(object, "address", value_address(holder->address));
    if (holder->repeated_class)
        value_set(object, "repeated_class", value_text(holder->repeated_class));
    json_object *piles = value_set_array(object, "piles");
    for (size_t i = 0; i < holder->pile_count; i++)
        set_pile(add_object(piles), &holder->piles[i]);
    set_path(object, &holder->path);
    if (holder->sample_count) {
        json_object *samples =
            value_set_array(object, holder->samples_are_keys ? "keys" : "values");
        for (size_t i = 0; i < holder->sample_count; i++)
            json_object_array_add(samples, value_text(holder->samples[i].text));
    }
    return object;
}

static void set_growth(json_object *object, const struct heap_growth *growth)
{
    value_set(object, "since", value_known(growth->earlier->process.captured_at));
    value_set(object, "objects", json_object_new_int64(growth->objects));
    value_set(object, "bytes", json_object_new_int64(growth->bytes));
    json_object *holders = value_set_array(object, "holders");
    VEC_EACH (grown, &growth->holders)
        value_set(add_holder(holders, grown->holder), "retained_before",
                  grown->earlier ? json_object_new_uint64(grown->earlier->retained) : NULL);
    json_object *classes = value_set_array(object, "classes");
    VEC_EACH (class, &growth->classes) {
        json_object *item = add_object(classes);
        value_set(item, "name", value_text(class->name));
        value_set(item, "count", json_object_new_int64(class->count));
        value_set(item, "bytes", json_object_new_int64(class->bytes));
    }
}

static void set_tally(json_object *object, struct tally tally, bool is_known)
{
    value_set(object, "objects", is_known ? json_object_new_uint64(tally.count) : NULL);
    value_set(object, "bytes", is_known ? json_object_new_uint64(tally.bytes) : NULL);
}

void print_heap_json(struct writer *out, const struct heap_view *view)
{
    static const char *const TIERS[TIER_COUNT] = {
        [TIER_STRONG] = "strong", [TIER_STACK] = "stack", [TIER_SOFT] = "soft",
        [TIER_FINAL] = "final",   [TIER_WEAK] = "weak",   [TIER_PHANTOM] = "phantom"};
    const struct heap_report *report = view->report;
    json_object *root = document_json(&report->process, &report->jvm, &report->diagnostics, false);
    set_tally(root, tally_without(report->live, report->unsure), !report->in_full_collection);
    set_tally(value_set_object(root, "unsure"), report->unsure, !report->in_full_collection);
    json_object *tiers = value_set_object(root, "held");
    for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
        if (tier_is_unsure(tier))
            continue;
        json_object *item = value_set_object(tiers, TIERS[tier]);
        set_tally(item, report->tiers[tier], !report->in_full_collection);
        if (report->most_of_tier[tier].name)
            set_pile(value_set_object(item, "most"), &report->most_of_tier[tier]);
    }
    json_object *suspects = value_set_array(root, "suspects");
    VEC_EACH (suspect, &report->suspects)
        add_holder(suspects, suspect);
    json_object *holders = value_set_array(root, "holders");
    VEC_EACH (holder, &report->holders)
        add_holder(holders, holder);
    if (view->growth)
        set_growth(value_set_object(root, "growth"), view->growth);
    json_object *classes = value_set_array(root, "classes");
    VEC_EACH (class, &report->classes) {
        json_object *item = json_object_new_object();
        value_set(item, "name", value_text(class->name));
        set_count(item, "count", class->count - class->unsure.count);
        set_count(item, "bytes", class->bytes - class->unsure.bytes);
        if (class->unsure.count)
            set_tally(value_set_object(item, "unsure"), class->unsure, true);
        value_set(item, "retained",
                  report->has_retained ? json_object_new_uint64(class->retained) : NULL);
        json_object_array_add(classes, value_freeze(item));
    }
    print_json_line(out, root);
}
