#include "render/document.h"

#include "io/json_value.h"

enum { SCHEMA_VERSION = 1 };

struct writer document_open(FILE *file, enum format format, bool colour)
{
    const enum markup of_text = format == FORMAT_TEXT && colour ? MARKUP_ANSI : MARKUP_NONE;
    return (struct writer){.file = file, .markup = format == FORMAT_HTML ? MARKUP_HTML : of_text};
}

int document_close(struct writer *out)
{
    writer_flush(out);
    VEC_FREE(&out->bytes);
    return out->error;
}

void put_label(struct writer *out, const char *label)
{
    writer_style(out, STYLE_DIM);
    writer_printf(out, "%-10s", label);
    writer_style(out, STYLE_PLAIN);
}

void put_separator(struct writer *out, size_t *items)
{
    writer_style(out, STYLE_PLAIN);
    writer_put(out, (*items)++ ? ", " : "");
}

void put_time_span(struct writer *out, uint64_t ms)
{
    const uint64_t seconds = ms / 1000, minutes = seconds / 60, hours = minutes / 60;
    if (!seconds)
        writer_printf(out, "%" PRIu64 " ms", ms);
    else if (minutes < 2)
        writer_printf(out, "%" PRIu64 ".%" PRIu64 " s", seconds, ms % 1000 / 100);
    else if (!hours)
        writer_printf(out, "%" PRIu64 " min %" PRIu64 " s", minutes, seconds % 60);
    else if (hours < 48)
        writer_printf(out, "%" PRIu64 " h %" PRIu64 " min", hours, minutes % 60);
    else
        writer_printf(out, "%" PRIu64 " days %" PRIu64 " h", hours / 24, hours % 24);
}

void put_share_of_bytes(struct writer *out, uint64_t part, uint64_t whole)
{
    const bool large = whole / MIB >= 10000;
    const double unit = large ? 1024.0 * MIB : MIB;
    writer_printf(out, "%.*f of %.*f %s (%.0f%%)", large, (double)part / unit, large,
                  (double)whole / unit, large ? "GiB" : "MiB",
                  100.0 * (double)part / (double)whole);
}

static void print_process(struct writer *out, const struct process_identity *process)
{
    put_label(out, "Process");
    writer_style(out, STYLE_NAME);
    if (process->pid)
        writer_printf(out, "%" PRId32 " %s", process->pid, process->name ? process->name : "?");
    else
        writer_printf(out, "unknown");
    writer_style(out, STYLE_PLAIN);
    if (process->host_pid && process->host_pid != process->pid)
        writer_printf(out, " (%" PRId32 " on the host)", process->host_pid);
    if (process->ppid)
        writer_printf(out, ", parent %" PRId32, process->ppid);
    if (process->child_count >= 0)
        writer_printf(out, ", %" PRId32 " %s", process->child_count,
                      process->child_count == 1 ? "child" : "children");
    if (process->arch)
        writer_printf(out, ", %s", process->arch);
    if (process->captured_at)
        writer_time(out, process->captured_at, ", captured %F %T UTC");
    writer_end_line(out);
}

static void print_jvm(struct writer *out, const struct report_jvm *jvm)
{
    put_label(out, "JVM");
    writer_printf(out, "%s %s", jvm->name ? jvm->name : "HotSpot",
                  jvm->version ? jvm->version : "of unknown version");
    if (jvm->gc)
        writer_printf(out, ", %s collector", jvm->gc);
    if (jvm->vitals.knows_uptime) {
        writer_put(out, ", up ");
        put_time_span(out, jvm->vitals.uptime_ms);
    }
    if (jvm->starting) {
        writer_style(out, STYLE_NOTICE);
        writer_put(out, ", has not finished starting");
    }
    writer_end_line(out);
}

static void put_collections(struct writer *out, const struct jvm_vitals *vitals)
{
    writer_count(out, vitals->collections, "collection");
    if (vitals->knows_full_collections && vitals->collections)
        writer_printf(out, " (%" PRIu64 " full)", vitals->full_collections);
    if (vitals->knows_pauses && vitals->collections) {
        writer_put(out, ", paused ");
        put_time_span(out, vitals->pause_ms);
        writer_put(out, " in all");
    }
}

static void print_heap(struct writer *out, const struct jvm_vitals *vitals)
{
    const struct heap_use *heap = &vitals->heap;
    const uint64_t errors = vitals->metaspace_errors + vitals->other_memory_errors;
    put_label(out, "Heap");
    if (heap->known) {
        put_share_of_bytes(out, heap->used, heap->max);
    } else {
        writer_put(out, "the capture does not say how much is used");
    }
    if (vitals->knows_collections) {
        writer_put(out, ", ");
        put_collections(out, vitals);
    }
    if (errors) {
        writer_put(out, ", ");
        writer_style(out, STYLE_NOTICE);
        writer_count(out, errors, "OutOfMemoryError");
    }
    writer_end_line(out);
}

void print_identity(struct writer *out, const struct process_identity *process,
                    const struct report_jvm *jvm)
{
    print_process(out, process);
    if (jvm->present)
        print_jvm(out, jvm);
    if (jvm->gc)
        print_heap(out, &jvm->vitals);
}

void print_warnings(struct writer *out, const struct diagnostics *diagnostics, size_t limit)
{
    for (size_t i = 0; i < MIN(diagnostics->warnings.count, limit); i++) {
        put_label(out, "Warning");
        writer_style(out, STYLE_NOTICE);
        writer_text(out, diagnostics->warnings.items[i]);
        writer_end_line(out);
    }
}

void begin_section(struct writer *out, enum style style, const char *title)
{
    if (out->markup != MARKUP_HTML)
        writer_end_line(out);
    writer_tag(out, style == STYLE_FAULT ? "<pre class='card severe'>" : "<pre class=card>");
    writer_style(out, style);
    writer_put(out, title);
    writer_style(out, STYLE_PLAIN);
    writer_put(out, ": ");
}

void end_section(struct writer *out)
{
    writer_tag(out, "</pre>");
}

static json_object *process_json(const struct process_identity *process)
{
    json_object *object = json_object_new_object();
    value_set(object, "pid", value_known(process->pid));
    value_set(object, "host_pid", value_known(process->host_pid));
    value_set(object, "ppid", value_known(process->ppid));
    value_set(object, "name", value_text(process->name));
    value_set(object, "arch", value_text(process->arch));
    value_set(object, "children",
              process->child_count < 0 ? NULL : json_object_new_int(process->child_count));
    value_set(object, "captured_at", value_known(process->captured_at));
    return object;
}

static void set_if_known(json_object *object, const char *key, bool known, uint64_t value)
{
    value_set(object, key, known ? json_object_new_uint64(value) : NULL);
}

static void set_vitals(json_object *object, const struct jvm_vitals *vitals)
{
    set_if_known(object, "uptime_ms", vitals->knows_uptime, vitals->uptime_ms);
    set_if_known(object, "heap_used", vitals->heap.known, vitals->heap.used);
    set_if_known(object, "heap_max", vitals->heap.known, vitals->heap.max);
    set_if_known(object, "collections", vitals->knows_collections, vitals->collections);
    set_if_known(object, "full_collections", vitals->knows_full_collections,
                 vitals->full_collections);
    set_if_known(object, "gc_pause_ms", vitals->knows_pauses, vitals->pause_ms);
    set_if_known(object, "out_of_memory_errors", vitals->knows_errors,
                 vitals->metaspace_errors + vitals->other_memory_errors);
}

static json_object *jvm_json(const struct report_jvm *jvm)
{
    json_object *object = json_object_new_object();
    value_set(object, "name", value_text(jvm->name));
    value_set(object, "version", value_text(jvm->version));
    value_set(object, "gc", value_text(jvm->gc));
    value_set(object, "starting", json_object_new_boolean(jvm->starting));
    set_vitals(object, &jvm->vitals);
    return object;
}

static void set_remarks(json_object *root, const struct diagnostics *diagnostics, bool explain)
{
    json_object *warnings = value_set_array(root, "warnings");
    VEC_EACH (warning, &diagnostics->warnings)
        json_object_array_add(warnings, value_text(*warning));
    if (!explain)
        return;
    json_object *notes = value_set_array(root, "notes");
    VEC_EACH (note, &diagnostics->notes) {
        json_object *object = json_object_new_object();
        value_set(object, "topic", value_text(note->topic));
        value_set(object, "text", value_text(note->text));
        value_set(object, "remedy", value_text(note->remedy));
        json_object_array_add(notes, object);
    }
}

json_object *document_json(const struct process_identity *process, const struct report_jvm *jvm,
                           const struct diagnostics *diagnostics, bool explain)
{
    json_object *root = json_object_new_object();
    value_set(root, "schema", json_object_new_int(SCHEMA_VERSION));
    value_set(root, "process", process_json(process));
    value_set(root, "jvm", jvm->present ? jvm_json(jvm) : NULL);
    set_remarks(root, diagnostics, explain);
    return root;
}

void print_json_line(struct writer *out, json_object *object)
{
    writer_put(out, value_serialize(object));
    writer_end_line(out);
    json_object_put(object);
}

json_object *place_json(const struct source_frame *frame)
{
    if (!frame)
        return NULL;
    json_object *object = json_object_new_object();
    value_set(object, "function", value_text(frame->function));
    value_set(object, "file", value_text(frame->file));
    value_set(object, "line", value_known(frame->line));
    return object;
}
