#include "heap/heap.h"

#include "base/workers.h"
#include "heap/holders.h"
#include "heap/paths.h"

static int by_size(const void *left, const void *right)
{
    const struct heap_class *a = left, *b = right;
    return compare_u64(b->bytes, a->bytes) ?: strcmp(a->name, b->name);
}

/* `shares` is NULL for a histogram. */
static void list_classes(const struct live_heap *heap, const struct class_share *shares,
                         struct heap_report *report)
{
    for (uint32_t shape = 0; shape < heap->model->shapes.count; shape++) {
        const struct tally tally = heap->marking.classes[shape];
        if (tally.count)
            VEC_PUSH(&report->classes,
                     (struct heap_class){live_heap_class_name(heap, shape), tally.count,
                                         tally.bytes, shares ? shares[shape].retained : 0,
                                         heap->marking.unsure[shape]});
    }
    VEC_SORT(&report->classes, by_size);
}

/* Two uses of the tree run side by side. Only one of them may use the JVM's reader. */
struct uses {
    struct live_heap *heap;
    const struct dominator_tree *tree;
    const struct heap_options *options;
    struct heap_report *report;
    path_request_list requests;
    struct class_share *shares;
};

static void judge_holders(void *context)
{
    struct uses *uses = context;
    holders_find(uses->heap, uses->tree, uses->options->values, uses->report, &uses->requests);
    if (uses->options->picture)
        blocks_find(uses->heap, uses->tree, uses->report);
}

static void sum_classes(void *context)
{
    const struct uses *uses = context;
    TREE_EACH_CHILD (top, uses->tree, 0)
        if (!tier_is_unsure(tree_tier(uses->tree, top)))
            tree_add_shares(uses->tree, top, uses->shares);
}

static bool find_holders(struct live_heap *heap, const struct heap_options *options,
                         struct heap_report *report, struct error *error)
{
    struct dominator_tree tree;
    heap->room.must_not_page = options->is_beside_target;
    if (!dominator_tree_build(&heap->graph, &heap->marking, &heap->work, &heap->room, &tree, error))
        return false;
    report->has_retained = true;
    AUTO_FREE struct class_share *shares = xcalloc(heap->model->shapes.count, sizeof *shares);
    struct uses uses = {heap, &tree, options, report, .shares = shares};
    worker_task *const tasks[] = {judge_holders, sum_classes};
    workers_run_each(tasks, ARRAY_SIZE(tasks), heap->work.workers > 1, &uses);
    list_classes(heap, shares, report);
    /* The search for paths may need the tree's memory. */
    dominator_tree_free(&tree);
    paths_find(heap, &uses.requests, options->values, &report->arena);
    VEC_FREE(&uses.requests);
    return true;
}

bool heap_analyse(const struct target *target, const struct vm_tables *tables,
                  const struct heap_options *options, struct heap_report *report,
                  struct error *error)
{
    struct live_heap heap;
    bool ok = live_heap_open(&heap, target, tables, options->work, options->memory, report, error);
    if (ok && !report->in_full_collection) {
        if (options->histogram)
            list_classes(&heap, NULL, report);
        else
            ok = find_holders(&heap, options, report, error);
    }
    live_heap_close(&heap, target, report);
    return ok;
}
