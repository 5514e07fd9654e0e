#include "info/info.h"

#include "base/text.h"
#include "base/workers.h"
#include "core/direct_memory.h"
#include "format/footprint_text.h"
#include "hotspot/vitals.h"
#include "info/jvm_facts.h"
#include "info/ledger.h"
#include "info/mapped_core.h"
#include "live/live_process.h"
#include "live/resident_memory.h"
#include "proc/footprint.h"

/* A running JVM may unload a class or move an object under the reader. */
enum { LIVE_ATTEMPTS = 3 };
enum { MAX_VIEWS = 4 };
/* Less than this share of the total, in percent, is not worth a warning. */
enum { TOLERATED_PERCENT = 3 };
/* Before Linux 6.2, a thread adds its pages to RSS only after this many faults. A fault in a file
 * brings many pages, but few threads have many of those. */
enum { UNCOUNTED_FAULTS = 64, PAGES_AROUND_FAULT = 16 };

static void describe_jvm(struct jvm *jvm, java_class_list *classes, struct info_report *report)
{
    const struct vm_tables *tables = jvm->vm.tables;
    const struct collector *collector = jvm->heap->gc.collector;
    report->jvm =
        (struct report_jvm){.present = true,
                            .starting = jvm->knows_threads && !jvm->threads.count,
                            .name = arena_strdup(&report->arena, vm_tables_vm_name(tables)),
                            .version = arena_strdup(&report->arena, vm_tables_version(tables)),
                            .gc = collector->name,
                            .vitals = jvm_read_vitals(jvm)};
    report->java_threads = jvm->threads.count;
    heap_spaces_read(&jvm->vm, collector->measure, &report->spaces);
    if (!classes_list_briefly(jvm->heap, classes)) {
        report->diagnostics.incomplete = true;
        diagnostics_warn(&report->diagnostics,
                         "the JVM's list of classes is damaged or was changing, so classes may be "
                         "missing, and some of the metaspace may count as other memory");
    }
    read_flags(jvm, report);
    read_counters(jvm, report);
    read_usage(jvm, classes, report);
    if (report->has_values)
        read_values(jvm, classes, report);
}

static void warn_of_doubts(struct info_report *report, uint64_t page)
{
    const struct memory_account *account = &report->memory;
    const uint64_t *figures = report->figures.values;
    const uint64_t tolerated = MAX(account->total / 100 * TOLERATED_PERCENT, MIB);
    const uint64_t ours = account->total + account->repeated;
    const uint64_t kernels = figures[FIGURE_RSS] + figures[FIGURE_HUGE_PAGES];
    if (account->malloc.unwalked > tolerated) {
        report->diagnostics.incomplete = true;
        diagnostics_warn(&report->diagnostics,
                         "%s of malloc's memory counts as in use but may be free: its chunks were "
                         "changing, swapped out, damaged or too many",
                         size_text(account->malloc.unwalked).text);
    }
    if (report->direct_bytes.value > account->resident[MEMORY_DIRECT]) {
        report->diagnostics.incomplete = true;
        diagnostics_warn(&report->diagnostics,
                         "the JDK counts %s of direct buffers, which is more than was found: they "
                         "were being freed or are swapped out, so their kind includes malloc's",
                         size_text(report->direct_bytes.value).text);
    }
    const uint64_t uncounted = (report->threads + PAGES_AROUND_FAULT) * UNCOUNTED_FAULTS * page;
    if (account->is_recorded && kernels &&
        (ours + tolerated < kernels || ours > kernels + uncounted + tolerated))
        diagnostics_warn(&report->diagnostics,
                         "the pages that were found add up to %s, and the kernel counted %s; the "
                         "process may have been growing or shrinking",
                         size_text(ours).text, size_text(kernels).text);
}

struct analysis {
    struct jvm *jvm;
    struct ledger *ledger;
    struct info_report *report;
};

static void do_share(void *context, unsigned index)
{
    struct analysis *analysis = context;
    if (index == 0) {
        AUTO_VEC java_class_list classes = {0};
        if (analysis->jvm)
            describe_jvm(analysis->jvm, &classes, analysis->report);
        ledger_claim_rest(analysis->ledger, analysis->jvm, &classes);
    }
    walk_malloc_arenas(analysis->ledger, index);
}

/* The ledger comes with what is to be read. */
static void analyse(struct ledger ledger, const struct vm_tables *tables,
                    struct info_report *report)
{
    const struct target *target = ledger.target;
    struct jvm *jvm = jvm_open(target, tables, &report->diagnostics);
    ledger.account = &report->memory;
    ledger_open(&ledger, jvm);
    workers_run(ledger.core && ledger.core->mapped.extents.count ? MAX_WALKERS : 1, do_share,
                &(struct analysis){jvm, &ledger, report});
    ledger_close(&ledger, report);
    report->figures = ledger.footprint->figures;
    report->threads = target->threads.count;
    report->mappings = target->mappings.count;
    warn_of_doubts(report, target->page_size);
    jvm_close(jvm, &report->arena);
}

static bool is_zero(const uint8_t *bytes, size_t size)
{
    return !bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0;
}

/* The best that a core can do for the resident pages: gcore writes untouched memory as zeros. */
static bool find_pages_with_data(const struct target *target, range_set *out, struct error *error)
{
    const uint64_t page = target->page_size;
    struct direct_memory memory;
    if (!direct_memory_open(target, (struct range){0, UINT64_MAX}, &memory, error))
        return false;
    uint64_t total = 0;
    VEC_EACH (extent, &memory.extents)
        total += extent->end - extent->start;
    /* Only ZGC's views of its heap share bytes of a core. */
    if (total / MAX_VIEWS > memory.file.size) {
        direct_memory_close(&memory);
        return error_set(error, "the core's segments repeat the same bytes; it is damaged");
    }
    VEC_EACH (extent, &memory.extents)
        for (uint64_t at = align_up(extent->start, page);
             at >= extent->start && at < extent->end && extent->end - at >= page; at += page)
            if (!is_zero(extent->bytes + (at - extent->start), page))
                ranges_add(out, at, at + page);
    direct_memory_close(&memory);
    return true;
}

bool info_analyse_core(const struct target *target, const struct vm_tables *tables, bool values,
                       struct info_report *report, struct error *error)
{
    if (!direct_memory_is_offered(target, error))
        return false;
    struct footprint footprint;
    footprint_decode(target->footprint, &footprint);
    report->has_values = values;
    report->memory.is_recorded = footprint.resident.count > 0;
    if (!report->memory.is_recorded && !find_pages_with_data(target, &footprint.resident, error))
        return false;
    struct mapped_core core;
    mapped_core_open(&core, target, tables);
    const struct target view = target_view(target, mapped_core_memory(&core));
    analyse(
        (struct ledger){
            .target = &view, .bulk = &view.memory, .core = &core, .footprint = &footprint},
        tables, report);
    mapped_core_close(&core);
    target_describe(target, &report->arena, &report->process, &report->diagnostics);
    VEC_FREE(&footprint.resident);
    return true;
}

bool info_analyse_process(const struct target *target, const struct vm_tables *tables, bool values,
                          struct info_report *report, struct error *error)
{
    const struct proc *proc = process_proc(target);
    struct footprint footprint;
    proc_read_footprint(proc, process_pagemap(target), &target->mappings, &footprint);
    const bool has_pages = footprint.resident.count > 0;
    for (unsigned attempt = 0;
         has_pages && attempt < LIVE_ATTEMPTS && (!attempt || report->diagnostics.incomplete);
         attempt++) {
        AUTO_FREE struct resident_memory *pages =
            resident_memory_create(target, &footprint.resident);
        const struct memory bulk = resident_memory_only(pages);
        const struct target view = target_view(target, resident_memory_first(pages));
        info_report_free(report);
        report->has_values = values;
        report->memory.is_recorded = true;
        analyse((struct ledger){.target = &view, .bulk = &bulk, .footprint = &footprint}, tables,
                report);
    }
    target_describe(target, &report->arena, &report->process, &report->diagnostics);
    VEC_FREE(&footprint.resident);
    return proc_check_unchanged(proc, error) &&
           (has_pages || error_set(error,
                                   "cannot read /proc/%" PRId32 "/pagemap, which says what is "
                                   "resident; gVisor and some other kernels lack it",
                                   proc->pid));
}
