/* corestack: from cores and running processes to reports. */
#include <errno.h>
#include <libgen.h>

#include "capture/small/pack.h"
#include "capture/small/snapshot.h"
#include "cli.h"
#include "core/core_file.h"
#include "corestack_options.h"
#include "proc/proc.h"
#include "stacks/stacks.h"

enum { EXIT_WHOLE, EXIT_PART, EXIT_NO_REPORT };

struct run {
    struct options options;
    struct renderer *renderer;
    size_t reports, unmatched;
    bool something_missing;
};

static void fail(struct run *run, const struct error *error)
{
    cli_say("%s", error->text);
    run->something_missing = true;
}

static void count_result(struct run *run, enum render_result result)
{
    run->reports += result != RENDERED_NOTHING;
    run->unmatched += result == RENDERED_NOTHING;
    run->something_missing |= result == RENDERED_PART;
}

static void print_report(struct run *run, const struct report *report)
{
    count_result(run, render_report(run->renderer, report));
    if (!format_has_remarks(run->options.render.format))
        VEC_EACH (warning, &report->diagnostics.warnings)
            cli_say("warning: process %" PRId32 ": %s", report->process.pid, *warning);
}

/* The pack holds the default report, whatever this run prints. */
static void write_pack(struct run *run, struct pack_input input, const struct report *report)
{
    AUTO_FREE char *text = NULL;
    AUTO_FREE char *contents = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&text, &size);
    if (!memory)
        xmalloc_failed(BUFSIZ);
    const struct render_options defaults = {0};
    struct renderer *renderer = render_open(memory, &defaults);
    const enum render_result result = render_report(renderer, report);
    render_close(renderer);
    fclose(memory);
    input.report_text = (struct span){(const uint8_t *)text, size};

    struct error error;
    if (!pack_write(run->options.pack, &input, &contents, &error)) {
        fail(run, &error);
    } else if (run->options.format_given || run->options.render.explain) {
        fputs(contents, stderr);
        print_report(run, report);
    } else {
        fputs(contents, stdout);
        count_result(run, result);
    }
}

static void report_target(struct run *run, const struct target *target,
                          const struct vm_tables *tables)
{
    const struct native_options *native = &run->options.native;
    struct unwinder *unwinder = native_open(target, native);
    struct report report = {0};
    stacks_analyse(target, tables, unwinder, &report);
    if (run->options.pack)
        write_pack(run, (struct pack_input){.target = target, .tables = tables, .native = native},
                   &report);
    else
        print_report(run, &report);
    report_free(&report);
    native_close(unwinder);
}

static void report_core(struct run *run, const char *path)
{
    struct error error;
    struct target *target = target_open_core(path, &run->options.files, &error);
    if (!target) {
        if (*path && !path[strspn(path, "0123456789")] && access(path, F_OK) != 0)
            error_set(&error, "there is no file %s; for a running process, use -p %s", path, path);
        fail(run, &error);
        return;
    }
    /* Debug files may lie beside the core. */
    AUTO_FREE char *folder = xstrdup(path);
    VEC_PUSH(&run->options.native.debug_dirs, dirname(folder));
    struct vm_tables *tables = vm_tables_load(target);
    report_target(run, target, tables);
    vm_tables_free(tables);
    target_close(target);
    run->options.native.debug_dirs.count--;
}

static bool report_process(struct run *run, int32_t pid, const pid_list *parents,
                           struct error *error)
{
    /* Only a pack stores what is read, so only a pack need honour MADV_DONTDUMP. */
    const struct snapshot_options options = {
        .ignore_dontdump = !run->options.pack, .for_report = true, .parents = parents};
    struct snapshot snapshot;
    if (!snapshot_take(pid, &options, &snapshot, error))
        return false;
    report_target(run, snapshot.target, snapshot.tables);
    snapshot_free(&snapshot);
    return true;
}

static void report_every_process(struct run *run)
{
    struct error error;
    pid_list pids = {0}, parents = {0};
    proc_list_parents(&parents);
    proc_list_pids(&pids);
    VEC_EACH (pid, &pids)
        if (*pid != getpid() && !render_error(run->renderer))
            report_process(run, *pid, &parents, &error);
    VEC_FREE(&pids);
    VEC_FREE(&parents);
    if (!run->reports && !run->unmatched)
        cli_say("there is no other process that you may read; -p PID says why not");
}

static void report_inputs(struct run *run)
{
    struct error error;
    const char *first_core = run->options.cores.count ? run->options.cores.items[0] : NULL;
    if (run->options.pack && !pack_check_path(run->options.pack, first_core, &error)) {
        fail(run, &error);
        return;
    }
    VEC_EACH (core, &run->options.cores)
        if (!render_error(run->renderer))
            report_core(run, *core);
    VEC_EACH (pid, &run->options.pids)
        if (!render_error(run->renderer) && !report_process(run, *pid, NULL, &error))
            fail(run, &error);
    if (run->options.all)
        report_every_process(run);
    if (!run->reports && run->unmatched)
        cli_say("no thread matches --thread; --full --depth 1 lists every thread's id and name");
}

int main(int argc, char **argv)
{
    struct run run = {0};
    cli_handle_lack_of_memory(EXIT_NO_REPORT,
                              "raise the limit (ulimit -v), or run it on a machine with more");
    options_parse(&run.options, argc, argv);
    cli_handle_file_signals(EXIT_NO_REPORT);
    run.renderer = render_open(stdout, &run.options.render);
    report_inputs(&run);
    int write_error = render_close(run.renderer);
    if (fclose(stdout) != 0 && !write_error)
        write_error = errno;
    options_free(&run.options);
    if (write_error && write_error != EPIPE) {
        cli_say("cannot write the report: %s; send it somewhere else", strerror(write_error));
        return EXIT_NO_REPORT;
    }
    if (!run.reports)
        return EXIT_NO_REPORT;
    return run.something_missing ? EXIT_PART : EXIT_WHOLE;
}
