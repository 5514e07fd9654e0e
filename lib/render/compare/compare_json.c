#include "render/compare/compare_render.h"

#include "io/json_value.h"
#include "report/origin.h"

static const struct source_frame *place_of(const struct report_thread *thread)
{
    const struct source_frame *frame = thread_top_java_frame(thread);
    for (size_t i = thread->frame_count; i-- > 0;)
        frame = frame_in_program(&thread->frames[i]) ? &thread->frames[i] : frame;
    return frame;
}

static json_object *thread_json(const struct thread_history *history)
{
    const struct report_thread *thread = history->last;
    json_object *object = json_object_new_object();
    value_set(object, "name", value_text(thread->name));
    value_set(object, "tid", value_known(thread->tid));
    value_set(object, "java_id", value_known((int64_t)thread->java.id));
    value_set(object, "verdict", value_text(verdict_name(history->verdict)));
    value_set(object, "cpu_ms",
              history->has_cpu ? json_object_new_uint64(history->use.cpu_ns / NS_PER_MS) : NULL);
    value_set(object, "at", place_json(place_of(thread)));
    return value_freeze(object);
}

static json_object *queue_json(const struct queue_history *queue, size_t count)
{
    json_object *object = json_object_new_object();
    value_set(object, "pool", value_text(queue->pool->name));
    json_object *lengths = value_set_array(object, "lengths");
    for (size_t i = 0; i < count; i++)
        json_object_array_add(lengths, json_object_new_int64(queue->lengths[i]));
    value_set(object, "grows", json_object_new_boolean(queue->grows));
    return object;
}

void print_compare_json(struct writer *out, const struct comparison *comparison)
{
    const struct report *last = comparison_last(comparison);
    json_object *root = document_json(&last->process, &last->jvm, &comparison->diagnostics, false);
    json_object *captures = value_set_array(root, "captures");
    VEC_EACH (moment, &comparison->moments)
        json_object_array_add(captures, value_text((*moment)->label));
    value_set(root, "span_ms", value_known((int64_t)(comparison->span_ns / NS_PER_MS)));
    json_object *queues = value_set_array(root, "queues"),
                *threads = value_set_array(root, "threads");
    VEC_EACH (queue, &comparison->queues)
        json_object_array_add(queues, queue_json(queue, comparison->moments.count));
    VEC_EACH (history, &comparison->threads)
        json_object_array_add(threads, thread_json(*history));
    print_json_line(out, root);
}
