/* The finding that the process has crashed, or was ended by a signal, as text and as JSON. */
#include "render/findings/crash.h"

#include "render/phrases.h"
#include "render/stack.h"
#include "report/names.h"
#include "report/signature.h"

enum { COLUMNS = 100, MAX_REGISTER_LINES = 6, MIN_FRAME_LINES = 4 };

static const char *cause_name(const struct report_crash *crash, char signal[SIGNAL_NAME_SIZE])
{
    if (crash->cause == CAUSE_JAVA_OUT_OF_MEMORY)
        return "OutOfMemoryError";
    if (crash->cause == CAUSE_JVM_NATIVE_MEMORY)
        return "out of native memory";
    return crash->stack_overflow ? "stack overflow" : signal_name(crash->signal, signal);
}

static void put_sender(const struct printer *printer, const struct finding *finding)
{
    struct writer *out = printer->out;
    const struct report_crash *crash = finding->data;
    char signal[SIGNAL_NAME_SIZE];
    writer_printf(out, "%s was sent by ", signal_name(crash->signal, signal));
    if (crash->code > 0)
        writer_put(out, "the kernel");
    else if (!crash->sender_pid)
        writer_put(out, "a process outside this one's pid namespace");
    else if (crash->sender_pid == printer->report->process.pid)
        writer_put(out, "the process itself");
    else
        writer_printf(out, "pid %" PRId32, crash->sender_pid);
    writer_put(out, "; no thread crashed");
}

static void print_sender(const struct printer *printer, const struct finding *findings,
                         size_t count, size_t lines)
{
    (void)count, (void)lines;
    begin_finding(printer, findings);
    end_section(printer->out);
}

static void put_text(const struct printer *printer, const struct finding *finding)
{
    struct writer *out = printer->out;
    const struct report_crash *crash = finding->data;
    const char *meaning = signal_code_meaning(crash->signal, crash->code);
    char signal[SIGNAL_NAME_SIZE];
    writer_put(out, cause_name(crash, signal));
    if (crash->stack_overflow)
        writer_printf(out, ", %s", signal_name(crash->signal, signal));
    if (crash->has_address)
        writer_printf(out, " at address 0x%" PRIx64, crash->address);
    if (meaning && !crash->stack_overflow)
        writer_printf(out, " (%s)", meaning);
    writer_put(out, " in ");
    put_thread(out, crash->thread);
}

static void print_fact(struct writer *out, const char *label, const char *text)
{
    if (!text)
        return;
    writer_printf(out, "  %s", label);
    writer_style(out, STYLE_NAME);
    writer_text(out, text);
    writer_end_line(out);
}

static void print_facts(const struct printer *printer, const struct report_crash *crash)
{
    struct writer *out = printer->out;
    const struct crash_compilation *task = &crash->compiling;
    char signature[CRASH_SIGNATURE_SIZE];
    print_fact(out, crash->cause == CAUSE_CXX_EXCEPTION ? "C++ exception " : "", crash->message);
    if (crash->file) {
        writer_printf(out, "  reported by the JVM at %s:%" PRIu32, crash->file, crash->line);
        writer_end_line(out);
    }
    print_fact(out, "pending Java exception ", crash->java_exception);
    if (task->method) {
        writer_printf(out, "  while compiling %s%s (task %" PRIu32 ", tier %" PRIu32, task->method,
                      task->signature ?: "", task->id, task->level);
        if (task->osr_bci >= 0)
            writer_printf(out, ", OSR at bci %" PRId32, task->osr_bci);
        writer_put(out, ")");
        writer_end_line(out);
    }
    if (crash->mapped_file) {
        writer_printf(out, "  the address is offset %" PRIu64 " of %s", crash->mapped_offset,
                      crash->mapped_file);
        writer_end_line(out);
    }
    if (crash->first_signal_unknown)
        print_fact(out,
                   "the first signal is unknown: ", "this may be a handler's answer to another");
    if (crash->frame_unknown)
        print_fact(out, "the frame at fault is unknown: ", "frames are lost, or have no names");
    if (crash->instruction) {
        writer_printf(out, "  instruction at 0x%" PRIx64 ", %s", crash->pc, crash->instruction);
        writer_end_line(out);
    }
    if (crash_signature(printer->report, signature))
        writer_printf(out, "  signature %s", signature);
    else
        writer_put(out, "  no signature: too little is known to tell this crash from others");
    writer_end_line(out);
}

static bool are_alike(const struct crash_register *left, const struct crash_register *right)
{
    return strcmp(left->description, right->description) == 0;
}

/* "rax rdx: null", from the first register that has this description. NULL for the later ones. */
static char *register_group(const struct report_crash *crash, size_t first)
{
    const struct crash_register *all = crash->registers;
    byte_buffer names = {0};
    for (size_t i = 0; i < first; i++)
        if (are_alike(&all[i], &all[first]))
            return NULL;
    for (size_t i = first; i < crash->register_count; i++)
        if (are_alike(&all[i], &all[first])) {
            if (i != first)
                VEC_PUSH(&names, ' ');
            byte_buffer_append(&names, all[i].name, strlen(all[i].name));
        }
    char *group = xasprintf("%.*s: %s", (int)names.count, names.items, all[first].description);
    VEC_FREE(&names);
    return group;
}

static void print_registers(struct writer *out, const struct report_crash *crash)
{
    size_t column = 0;
    for (size_t i = 0; i < crash->register_count; i++) {
        AUTO_FREE char *group = register_group(crash, i);
        if (!group)
            continue;
        const bool wraps = column && column + strlen(group) >= COLUMNS;
        if (wraps)
            writer_end_line(out);
        const char *lead = !column ? "  registers  " : wraps ? "             " : ";  ";
        writer_printf(out, "%s%s", lead, group);
        column = (wraps ? 0 : column) + strlen(lead) + strlen(group);
    }
    if (column)
        writer_end_line(out);
}

static void print_register_values(struct writer *out, const struct report_crash *crash)
{
    for (size_t i = 0; i < crash->register_count; i++) {
        const struct crash_register *each = &crash->registers[i];
        writer_printf(out, "  %-9s  %-3s ", i ? "" : "registers", each->name);
        if (each->withheld)
            writer_put(out, "withheld by the capture");
        else
            writer_printf(out, "0x%0*" PRIx64 "  %s", 2 * (int)crash->register_size, each->value,
                          each->description);
        writer_end_line(out);
    }
}

static void print_events(struct writer *out, const struct report_crash *crash)
{
    if (crash->events_sought && !crash->log_count)
        print_fact(out, "the JVM's recent events are unknown: ", "only a full core has them");
    for (size_t i = 0; i < crash->log_count; i++) {
        const struct crash_event_log *log = &crash->logs[i];
        if (log->count)
            print_fact(out, "", log->name ?: "?");
        for (size_t j = 0; j < log->count; j++) {
            writer_printf(out, "    %.3f ", log->events[j].uptime);
            for (const char *rest = log->events[j].text; *rest; rest += strspn(rest, "\n")) {
                const int length = (int)strcspn(rest, "\n");
                writer_printf(out, "%s%.*s", rest == log->events[j].text ? "" : "      ", length,
                              rest);
                writer_end_line(out);
                rest += length;
            }
        }
    }
}

static void print_crash(const struct printer *printer, const struct finding *findings, size_t count,
                        size_t lines)
{
    struct writer *out = printer->out;
    const struct report_crash *crash = findings[count - 1].data;
    const struct view_thread *shown = view_find(&printer->view, crash->thread);
    const size_t start = out->lines;
    begin_finding(printer, findings);
    print_facts(printer, crash);
    const size_t used = out->lines - start + 2 + (crash->register_count ? MAX_REGISTER_LINES : 0);
    const size_t first = shown->first_own, depth = printer->options->filter.depth;
    const size_t end = depth ? MIN(shown->uncut_count, first + depth) : shown->uncut_count;
    const size_t stop =
        print_frames(printer, &shown, 1, first, end, MAX(lines, used + MIN_FRAME_LINES) - used);
    print_omission(out, end - stop, "more frame");
    if (printer->options->values)
        print_register_values(out, crash);
    else
        print_registers(out, crash);
    if (printer->options->full)
        print_events(out, crash);
    end_section(out);
}

void find_crash(struct printer *printer)
{
    const struct report_crash *crash = &printer->report->crash;
    if (!crash->thread && !crash->was_sent)
        return;
    char signal[SIGNAL_NAME_SIZE];
    const char *cause = cause_name(crash, signal);
    struct finding finding = {
        .kind = crash->was_sent ? FINDING_SIGNAL : FINDING_CRASH,
        .severe = !crash->was_sent,
        .label = crash->was_sent ? arena_printf(&printer->arena, "a %s that was sent", cause)
                                 : arena_printf(&printer->arena, "a crash (%s)", cause),
        .data = crash,
        .put_text = crash->was_sent ? put_sender : put_text,
        .print = crash->was_sent ? print_sender : print_crash};
    if (crash->thread)
        VEC_PUSH(&finding.threads, crash->thread);
    findings_add(printer, finding);
}

/* Its index among the frames shown, or null if a filter left it out. */
static json_object *frame_index_json(const struct printer *printer,
                                     const struct report_crash *crash)
{
    if (!crash->thread || crash->frame_unknown)
        return NULL;
    const struct view_thread *shown = view_find(&printer->view, crash->thread);
    const size_t index = shown->first_own;
    return index < shown->frame_count &&
                   shown->frames[index].frame == &crash->thread->frames[crash->frame]
               ? json_object_new_uint64(index)
               : NULL;
}

static json_object *compile_task_json(const struct crash_compilation *task)
{
    if (!task->method)
        return NULL;
    json_object *object = json_object_new_object();
    value_set(object, "id", json_object_new_uint64(task->id));
    value_set(object, "signature", value_text(task->signature));
    value_set(object, "tier", json_object_new_uint64(task->level));
    value_set(object, "osr_bci", task->osr_bci < 0 ? NULL : json_object_new_int(task->osr_bci));
    return object;
}

static json_object *registers_json(const struct report_crash *crash)
{
    json_object *object = crash->register_count ? json_object_new_object() : NULL;
    for (size_t i = 0; i < crash->register_count; i++)
        value_set(object, crash->registers[i].name, value_text(crash->registers[i].description));
    return object;
}

static json_object *register_values_json(const struct report_crash *crash)
{
    json_object *object = crash->register_count ? json_object_new_object() : NULL;
    for (size_t i = 0; i < crash->register_count; i++) {
        const struct crash_register *each = &crash->registers[i];
        value_set(object, each->name, each->withheld ? NULL : value_address(each->value));
    }
    return object;
}

static json_object *events_json(const struct report_crash *crash)
{
    json_object *array = crash->log_count ? json_object_new_array() : NULL;
    for (size_t i = 0; i < crash->log_count; i++)
        for (size_t j = 0; j < crash->logs[i].count; j++) {
            const struct crash_event *event = &crash->logs[i].events[j];
            json_object *object = json_object_new_object();
            value_set(object, "log", value_text(crash->logs[i].name));
            value_set(object, "uptime_ms",
                      json_object_new_int64((int64_t)(event->uptime * 1000 + 0.5)));
            value_set(object, "text", value_text(event->text));
            json_object_array_add(array, object);
        }
    return array;
}

json_object *crash_json(const struct printer *printer)
{
    const struct report_crash *crash = &printer->report->crash;
    if (!crash->thread && !crash->was_sent)
        return NULL;
    char signal[SIGNAL_NAME_SIZE], signature[CRASH_SIGNATURE_SIZE];
    json_object *object = json_object_new_object();
    value_set(object, "tid", crash->thread ? value_known(report_running_tid(crash->thread)) : NULL);
    value_set(object, "signal",
              value_text(crash->signal ? signal_name(crash->signal, signal) : NULL));
    value_set(object, "first_signal_unknown", json_object_new_boolean(crash->first_signal_unknown));
    value_set(object, "code", json_object_new_int(crash->code));
    value_set(object, "address", crash->has_address ? value_address(crash->address) : NULL);
    value_set(object, "sent", json_object_new_boolean(crash->was_sent));
    value_set(object, "sender_pid", value_known(crash->sender_pid));
    value_set(object, "message", value_text(crash->message));
    value_set(object, "file", value_text(crash->file));
    value_set(object, "line", value_known(crash->line));
    value_set(object, "java_exception", value_text(crash->java_exception));
    value_set(object, "compiling", value_text(crash->compiling.method));
    value_set(object, "compile_task", compile_task_json(&crash->compiling));
    value_set(object, "mapped_file", value_text(crash->mapped_file));
    value_set(object, "pc", crash->instruction ? value_address(crash->pc) : NULL);
    value_set(object, "instruction", value_text(crash->instruction));
    value_set(object, "registers", registers_json(crash));
    if (printer->options->values)
        value_set(object, "register_values", register_values_json(crash));
    value_set(object, "frame", frame_index_json(printer, crash));
    value_set(object, "stack_overflow", json_object_new_boolean(crash->stack_overflow));
    value_set(object, "signature",
              value_text(crash_signature(printer->report, signature) ? signature : NULL));
    if (printer->options->full)
        value_set(object, "events", events_json(crash));
    return object;
}
