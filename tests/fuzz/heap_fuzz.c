/* The marker, the dominator tree, suspects and paths, on a real heap with a few words changed. An
 * input is a list of patches to live objects of the full core that FUZZ_HEAP names. For speed, most
 * inputs have the patched objects as their only roots. */
#include "core/core_file.h"
#include "heap/holders.h"
#include "heap/hprof/objects.h"

#include <fcntl.h>

enum { MAX_PATCHES = 64, PATCH_SIZE = 13, WHOLE_HEAP = 7 };

static struct live_heap heap;
static address_list objects;
static __typeof__(heap.graph.roots) own_roots;

/* The core is mapped for reading, so the patches go to a copy of its heap. */
static void open_heap(void)
{
    static struct heap_report report;
    struct error error;
    struct target *target = target_open_core(getenv("FUZZ_HEAP"), NULL, &error);
    if (!target ||
        !live_heap_open(&heap, target, vm_tables_load(target), (struct heap_work){0}, UINT64_MAX,
                        &report, &error) ||
        !report.live.count)
        abort();
    VEC_EACH (extent, &heap.model->memory.extents) {
        const size_t size = (size_t)(extent->end - extent->start);
        extent->bytes = xmemdup(extent->bytes, size, size);
    }
    VEC_EACH (root, &heap.graph.roots)
        VEC_PUSH(&own_roots, *root);
    for (uint64_t place = 0; place < graph_place_count(&heap.graph); place++)
        if (bitmap_has(heap.marking.live, place))
            VEC_PUSH(&objects,
                     heap.model->memory.span.start + (place << heap.model->alignment_shift));
}

static uint8_t *word_of(uint64_t object, uint64_t index)
{
    return (uint8_t *)direct_memory_at(&heap.model->memory,
                                       objects.items[object % objects.count] + 4 * index, 4);
}

static void write_hprof(void)
{
    AUTO_CLOSE const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    struct hprof_stream stream = {.turns = TURNS_INITIALIZER};
    sink_init(&stream.sink, nowhere, "/dev/null", UINT64_MAX);
    struct records records = {.stream = &stream}, dumps = records;
    struct hprof_classes classes;
    hprof_classes_open(&classes, &heap, &records, &dumps);
    hprof_write_objects(&classes, &stream);
    hprof_classes_close(&classes);
    records_free(&records);
    records_free(&dumps);
}

static void analyse(uint64_t style)
{
    heap.model->motion = (enum gc_motion)(style % GC_SLIDING);
    heap.work.workers = 1 + (style >> 7 & 1);
    heap.jvm->vm.effort_left = UINT32_MAX;
    addrmap_free(&heap.model->chunk_maps);
    marking_free(&heap.marking);
    marking_run(&heap.graph, &heap.work, &heap.marking);
    if ((style >> 8 & 3) == 3)
        write_hprof();
    struct heap_report report = {0};
    for (enum tier tier = 0; tier < TIER_COUNT; tier++)
        tally_add(&report.live, heap.marking.tiers[tier]);
    struct dominator_tree tree;
    struct error error;
    if (!dominator_tree_build(&heap.graph, &heap.marking, &heap.work, &heap.room, &tree, &error))
        abort();
    path_request_list requests = {0};
    holders_find(&heap, &tree, true, &report, &requests);
    blocks_find(&heap, &tree, &report);
    dominator_tree_free(&tree);
    paths_find(&heap, &requests, true, &report.arena);
    VEC_FREE(&requests);
    heap_report_free(&report);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Each patch sets a word to a number, to a word of another object, or to a reference to that. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!objects.count)
        open_heap();
    struct cursor input = cursor_at((struct span){data, size}, 0);
    const uint64_t style = cursor_uint(&input, 2);
    heap.graph.roots.count = 0;
    for (size_t i = 0; style >> 10 == WHOLE_HEAP && i < own_roots.count; i++)
        VEC_PUSH(&heap.graph.roots, own_roots.items[i]);
    struct {
        uint8_t *word;
        uint32_t before;
    } undo[MAX_PATCHES];
    size_t count = 0;
    while (count < MAX_PATCHES && cursor_remaining(&input) >= PATCH_SIZE) {
        const uint64_t object = cursor_uint(&input, 4), kind = cursor_uint(&input, 1);
        const uint64_t other = cursor_uint(&input, 4) % objects.count;
        uint32_t value = (uint32_t)cursor_uint(&input, 4);
        uint8_t *word = word_of(object, kind / 8), *source = word_of(other, kind / 8);
        if (!word || !source)
            continue;
        struct root root = own_roots.items[value % own_roots.count];
        root.object = objects.items[object % objects.count];
        VEC_PUSH(&heap.graph.roots, root);
        if (kind % 4 == 1)
            memcpy(&value, source, sizeof value);
        else if (kind % 4 > 1)
            value = (uint32_t)objects.items[other] | (kind % 8 == 7 ? MARK_FORWARDED : 0);
        undo[count].word = word;
        memcpy(&undo[count++].before, word, sizeof value);
        memcpy(word, &value, sizeof value);
    }
    analyse(style);
    while (count--)
        memcpy(undo[count].word, &undo[count].before, sizeof undo->before);
    return 0;
}
