/* The lines that open a report: which process, and the verdict. */
#include "render/scene.h"
#include "report/names.h"

static void put_label(struct writer *out, const char *label)
{
    writer_style(out, STYLE_DIM);
    writer_printf(out, "%-10s", label);
    writer_style(out, STYLE_PLAIN);
}

/* Starts the next item of a list on one line. */
static void put_separator(struct writer *out, size_t *items)
{
    writer_style(out, STYLE_PLAIN);
    writer_put(out, (*items)++ ? ", " : "");
}

static void print_process(struct writer *out, const struct process_identity *process)
{
    put_label(out, "Process");
    writer_style(out, STYLE_NAME);
    writer_printf(out, "%" PRId32 " %s", process->pid, process->name ? process->name : "?");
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
    if (jvm->starting) {
        writer_style(out, STYLE_NOTICE);
        writer_put(out, ", has not finished starting");
    }
    writer_end_line(out);
}

static void print_thread_counts(const struct scene *scene, const struct groups *groups)
{
    struct writer *out = scene->out;
    const size_t total = scene->report->threads.count;
    size_t virtual_count = 0, items = 0;
    VEC_EACH (thread, &scene->report->threads)
        virtual_count += (*thread)->java.is_virtual;
    put_label(out, "Threads");
    writer_decimal(out, total - virtual_count);
    if (virtual_count)
        writer_printf(out, " and %zu virtual", virtual_count);
    if (scene->view.threads.count < total)
        writer_printf(out, ", %zu selected", scene->view.threads.count);
    writer_put(out, total ? ": " : "");
    for (enum role role = 0; role < ROLE_COUNT; role++)
        if (groups->role_counts[role]) {
            put_separator(out, &items);
            writer_printf(out, "%zu %s", groups->role_counts[role], role_name(role));
        }
    writer_end_line(out);
}

static void print_wholeness(const struct scene *scene)
{
    struct writer *out = scene->out;
    const string_list *warnings = &scene->report->diagnostics.warnings;
    put_label(out, "Stacks");
    if (scene->view.short_stacks) {
        writer_style(out, STYLE_NOTICE);
        writer_printf(out, "%zu of %zu not whole (--explain says why)", scene->view.short_stacks,
                      scene->view.threads.count);
    } else {
        writer_put(out, "all whole");
    }
    writer_end_line(out);
    for (size_t i = 0; i < MIN(warnings->count, WARNINGS_IN_HEADER); i++) {
        put_label(out, "Warning");
        writer_style(out, STYLE_NOTICE);
        writer_text(out, warnings->items[i]);
        writer_end_line(out);
    }
}

static void print_checks(struct writer *out, const struct report *report)
{
    const struct {
        const char *name;
        bool applies, checked;
    } kinds[] = {
        {"Java monitors", report->jvm.present, report->jvm.monitors_checked},
        {"java.util.concurrent locks", report->jvm.present, report->jvm.synchronizers_checked},
        {"pthread mutexes", true, report->mutexes_checked},
    };
    size_t items = 0, missed = 0;
    put_label(out, "Checked");
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        if (kinds[i].applies && kinds[i].checked) {
            put_separator(out, &items);
            writer_put(out, kinds[i].name);
        }
    writer_put(out, items ? "" : "no locks");
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        if (kinds[i].applies && !kinds[i].checked) {
            writer_style(out, STYLE_NOTICE);
            writer_put(out, missed++ ? ", " : "; could not check ");
            writer_put(out, kinds[i].name);
        }
    writer_end_line(out);
}

static void print_unchecked(struct writer *out, const struct findings *findings)
{
    enum { KINDS_IN_LINE = 4 };
    size_t total = 0, items = 0;
    VEC_EACH (kind, &findings->unchecked)
        total += kind->count;
    if (!total)
        return;
    put_label(out, "Unchecked");
    writer_count(out, total, "wait");
    writer_put(out, " with no owner to follow: ");
    for (size_t i = 0; i < MIN(findings->unchecked.count, KINDS_IN_LINE); i++) {
        const struct unchecked_waits *kind = &findings->unchecked.items[i];
        put_separator(out, &items);
        writer_printf(out, "%s (%zu)", kind->what, kind->count);
        total -= kind->count;
    }
    if (total)
        writer_printf(out, " and %zu more", total);
    writer_end_line(out);
}

static void print_verdict(const struct scene *scene)
{
    struct writer *out = scene->out;
    const struct report *report = scene->report;
    const struct findings *findings = &scene->findings;
    char signal[SIGNAL_NAME_SIZE];
    size_t items = 0;
    put_label(out, "Found");
    if (report->crash.thread) {
        put_separator(out, &items);
        writer_style(out, STYLE_FAULT);
        writer_printf(out, "a crash (%s)",
                      report->crash.stack_overflow ? "stack overflow"
                                                   : signal_name(report->crash.signal, signal));
    }
    put_separator(out, &items);
    if (findings->deadlocks.count) {
        writer_style(out, STYLE_FAULT);
        writer_count(out, findings->deadlocks.count, "deadlock");
    } else {
        writer_put(out, findings->all_checked ? "no deadlock" : "no cycle in what was checked");
    }
    if (findings->left_attached) {
        put_separator(out, &items);
        writer_style(out, STYLE_NOTICE);
        writer_count(out, findings->left_attached, "thread");
        writer_put(out, " that ended without detaching");
    }
    if (report_in_safepoint(&report->jvm) || report->jvm.collecting) {
        put_separator(out, &items);
        writer_style(out, findings->safepoint_holders.count ? STYLE_FAULT : STYLE_NOTICE);
        writer_put(out, findings->safepoint_holders.count ? "a safepoint held up"
                        : report->jvm.collecting          ? "a collection in progress"
                                                          : "a safepoint in progress");
    }
    size_t contended = 0;
    VEC_EACH (queue, &findings->contention)
        contended += queue_is_contention(queue);
    if (contended) {
        put_separator(out, &items);
        writer_style(out, STYLE_NOTICE);
        writer_count(out, contended, "contended lock");
    }
    writer_end_line(out);
}

void print_header(const struct scene *scene, const struct groups *groups)
{
    print_process(scene->out, &scene->report->process);
    if (scene->report->jvm.present)
        print_jvm(scene->out, &scene->report->jvm);
    print_thread_counts(scene, groups);
    print_wholeness(scene);
    print_checks(scene->out, scene->report);
    print_unchecked(scene->out, &scene->findings);
    print_verdict(scene);
}
