#include "heap/mark.h"

#include "base/workers.h"
#include "heap/frame_words.h"

#include <pthread.h>

/* A worker takes a batch of objects through each step in turn, so that the CPU fetches many at
 * once. A long array is halved down to slices, so that workers can share it and stacks stay short.
 */
enum { BATCH = 128, SLICE = 64, CACHE_LINE = 64 };

struct task {
    uint64_t address;
    uint32_t first, end; /* Of its edges; `end` is 0 until the object has been counted. */
};

typedef VEC(struct task) task_list;

struct worker {
    task_list stack;
    struct tally *classes;
    uint64_t invalid, repeats, untold_bytes;
    address_list referents[TIER_COUNT];
    old_copy_list old_copies;
    task_list chunks; /* They wait for a map of their frames. */
} __attribute__((aligned(CACHE_LINE)));

struct marker {
    const struct heap_graph *graph;
    const struct heap_work *work;
    struct marking *marking;
    enum tier tier;
    uint64_t marked_bytes; /* By all workers, for the progress bar. */
    uint64_t probed_edges, rounds;
    struct worker workers[MAX_WORKERS];

    pthread_mutex_t lock; /* Guards what follows. */
    pthread_cond_t changed;
    task_list pool;
    unsigned busy;
    bool hungry; /* A worker waits for the pool. Also read without the lock. */
};

/* False if it was set already. Most are in a shared object, so look before locking the bus. */
static inline bool set_bit(uint64_t *bitmap, uint64_t place)
{
    uint64_t *word = &bitmap[place / 64];
    const uint64_t bit = UINT64_C(1) << place % 64;
    return !(__atomic_load_n(word, __ATOMIC_RELAXED) & bit) &&
           !(__atomic_fetch_or(word, bit, __ATOMIC_RELAXED) & bit);
}

/* True if the object is now this worker's to scan. */
static ALWAYS_INLINE bool reach(const struct marker *marker, struct worker *worker,
                                uint64_t address)
{
    uint64_t place;
    if (!graph_place(marker->graph, address, &place)) {
        worker->invalid++;
        return false;
    }
    if (set_bit(marker->marking->live, place))
        return true;
    set_bit(marker->marking->shared, place);
    worker->repeats++;
    return false;
}

static enum tier tier_of_referent(const struct marker *marker, const struct shape *reference)
{
    return tier_is_unsure(marker->tier) ? TIER_UNSURE_REFERENT
                                        : TIER_SOFT + reference->strength - REFERENCE_SOFT;
}

static ALWAYS_INLINE void count_object(const struct marker *marker, struct worker *worker,
                                       uint64_t address, const struct node *node)
{
    const struct object_model *model = marker->graph->model;
    const struct shape *shape = node->object.shape;
    tally_add(&worker->classes[shape->index], (struct tally){1, node->object.size});
    worker->untold_bytes += node->object.size;
    if (model->motion == GC_COPYING && object_identity(model, address) != address)
        VEC_PUSH(&worker->old_copies, (struct old_copy){object_identity(model, address), address});
    const uint64_t referent = shape->strength ? node_edge(marker->graph, node, 0) : 0;
    if (referent)
        VEC_PUSH(&worker->referents[tier_of_referent(marker, shape)], referent);
}

/* Returns how many targets it has put in `out`: at most SLICE. */
static ALWAYS_INLINE uint32_t scan(const struct marker *marker, struct worker *worker,
                                   struct task task, uint64_t *out)
{
    struct node node;
    if (!node_read(marker->graph, task.address, &node)) {
        worker->invalid++;
        return 0;
    }
    if (!task.end) {
        count_object(marker, worker, task.address, &node);
        task.first = node_first_strong_edge(&node);
        task.end = node.edge_count;
        if (object_chunk_needs_map(marker->graph->model, &node.object) &&
            marker->graph->frame_words && task.end) {
            VEC_PUSH(&worker->chunks, task);
            return 0;
        }
    }
    while (task.end - task.first > SLICE) {
        const uint32_t middle = task.first + (uint32_t)align_up((task.end - task.first) / 2, SLICE);
        VEC_PUSH(&worker->stack, (struct task){task.address, middle, task.end});
        task.end = middle;
    }
    return node_targets(marker->graph, &node, task.first, task.end, out);
}

/* Moves the last `count` tasks. */
static void move_tasks(task_list *from, task_list *to, size_t count)
{
    VEC_RESERVE(to, to->count + count);
    from->count -= count;
    memcpy(to->items + to->count, from->items + from->count, count * sizeof *to->items);
    to->count += count;
}

/* Gives away the older half, which leads to more. */
static void share(struct marker *marker, task_list *stack)
{
    const size_t half = stack->count / 2;
    pthread_mutex_lock(&marker->lock);
    for (size_t i = 0; i < half; i++)
        VEC_PUSH(&marker->pool, stack->items[i]);
    __atomic_store_n(&marker->hungry, false, __ATOMIC_RELAXED);
    pthread_cond_broadcast(&marker->changed);
    pthread_mutex_unlock(&marker->lock);
    stack->count -= half;
    memmove(stack->items, stack->items + half, stack->count * sizeof *stack->items);
}

static void tell_progress(struct marker *marker, struct worker *worker)
{
    const uint64_t done =
        __atomic_add_fetch(&marker->marked_bytes, worker->untold_bytes, __ATOMIC_RELAXED);
    worker->untold_bytes = 0;
    if (worker == marker->workers)
        progress_show(marker->work->progress, "marking", done,
                      MAX(done + 1, marker->work->expected_bytes));
}

/* A part of an array ends the batch, or all the parts would be split and scanned at once. */
static size_t take_batch(const struct marker *marker, task_list *stack, struct task *batch)
{
    size_t count = 0;
    while (stack->count && count < BATCH && !(count && batch[count - 1].end)) {
        batch[count] = stack->items[--stack->count];
        object_prefetch(marker->graph->model, batch[count++].address);
    }
    return count;
}

static void drain(struct marker *marker, struct worker *worker)
{
    enum { SHARE_EVERY = 1024 }; /* A list yields little to share, and must not pay for each try. */
    task_list *stack = &worker->stack;
    struct task batch[BATCH];
    uint64_t targets[BATCH * SLICE];
    for (size_t unshared = 0; stack->count;) {
        const size_t tasks = take_batch(marker, stack, batch);
        size_t count = 0;
        for (size_t i = 0; i < tasks; i++)
            count += scan(marker, worker, batch[i], targets + count);
        /* In a list there is nothing to fetch ahead. */
        for (size_t i = 0; count == 1 && !stack->count && i < SHARE_EVERY; i++)
            count = reach(marker, worker, *targets)
                        ? scan(marker, worker, (struct task){.address = *targets}, targets)
                        : 0;
        for (size_t i = 0; i < count; i++)
            graph_prefetch_bit(marker->graph, marker->marking->live, targets[i]);
        for (size_t i = 0; i < count; i++)
            if (reach(marker, worker, targets[i]))
                VEC_PUSH(stack, (struct task){.address = targets[i]});
        if (worker->untold_bytes > 8 * MIB)
            tell_progress(marker, worker);
        unshared += tasks;
        if (unshared >= SHARE_EVERY && stack->count > 1 &&
            __atomic_load_n(&marker->hungry, __ATOMIC_RELAXED)) {
            share(marker, stack);
            unshared = 0;
        }
    }
}

/* Ends when the pool is empty and no worker could add to it. */
static void run_worker(void *context, unsigned index)
{
    struct marker *marker = context;
    struct worker *worker = &marker->workers[index];
    pthread_mutex_lock(&marker->lock);
    while (marker->pool.count || marker->busy) {
        if (!marker->pool.count) {
            __atomic_store_n(&marker->hungry, true, __ATOMIC_RELAXED);
            pthread_cond_wait(&marker->changed, &marker->lock);
            continue;
        }
        move_tasks(&marker->pool, &worker->stack, (marker->pool.count + 1) / 2);
        marker->busy++;
        pthread_mutex_unlock(&marker->lock);
        drain(marker, worker);
        pthread_mutex_lock(&marker->lock);
        marker->busy--;
    }
    pthread_cond_broadcast(&marker->changed);
    pthread_mutex_unlock(&marker->lock);
}

/* Only one thread at a time can read frames, so this is for when no worker runs. */
static bool read_mapped(const struct heap_graph *graph, uint64_t address, struct node *out)
{
    if (!node_read(graph, address, out))
        return false;
    if (!graph->frame_words || !object_chunk_needs_map(graph->model, &out->object))
        return true;
    frame_words_map_chunk(graph->frame_words, &out->object);
    return object_read(graph->model, address, &out->object);
}

static void map_chunks(struct marker *marker)
{
    struct node chunk;
    for (size_t i = 0; i < MAX_WORKERS; i++) {
        VEC_EACH (task, &marker->workers[i].chunks) {
            read_mapped(marker->graph, task->address, &chunk);
            VEC_PUSH(&marker->pool, *task);
        }
        VEC_FREE(&marker->workers[i].chunks);
    }
}

/* A chain of references or chunks takes a round for each link, and must not start threads for each.
 */
static void mark_pool(struct marker *marker, unsigned workers)
{
    enum { FEW = 1024 };
    for (; marker->pool.count; map_chunks(marker)) {
        const bool is_worth_threads =
            workers > 1 && (marker->pool.count > FEW || marker->rounds++ < FEW);
        workers_run(is_worth_threads ? workers : 1, run_worker, marker);
    }
}

/* Begins a tier at an object, unless it is marked: a guess or a referent is then no edge at all. */
static void enter(struct marker *marker, enum tier tier, uint64_t address)
{
    struct marking *marking = marker->marking;
    uint64_t place;
    if (!graph_place(marker->graph, address, &place)) {
        marking->invalid[tier]++;
    } else if (set_bit(marking->live, place)) {
        set_bit(marking->shared, place);
        VEC_PUSH(&marking->entries[tier], address);
        VEC_PUSH(&marker->pool, (struct task){.address = address});
    }
}

/* A reference that a weak tier has found holds its referent no more strongly than that tier. */
static void enter_referents(struct marker *marker, enum tier tier)
{
    for (size_t i = 0; i < MAX_WORKERS; i++)
        for (enum tier each = TIER_SOFT; each <= tier; each++) {
            address_list *referents = &marker->workers[i].referents[each];
            VEC_EACH (referent, referents)
                enter(marker, tier, *referent);
            VEC_FREE(referents);
        }
}

static void collect(struct marker *marker, enum tier tier, unsigned workers)
{
    struct marking *marking = marker->marking;
    for (uint32_t shape = 0; shape < marker->graph->model->shapes.count; shape++) {
        struct tally found = {0};
        for (unsigned i = 0; i < workers; i++) {
            tally_add(&found, marker->workers[i].classes[shape]);
            marker->workers[i].classes[shape] = (struct tally){0};
        }
        tally_add(&marking->classes[shape], found);
        tally_add(&marking->tiers[tier], found);
        if (tier_is_unsure(tier))
            tally_add(&marking->unsure[shape], found);
    }
    for (unsigned i = 0; i < workers; i++) {
        marking->invalid[tier] += marker->workers[i].invalid;
        marker->workers[i].invalid = 0;
    }
}

/* A word that is left over from before a collection leads to a dead object, whose references nobody
 * has kept up to date. So follow a guess for a while, through what is not marked yet, and see if
 * each step leads to an object. The marks that this makes are taken back. */
static bool leads_to_sound_objects(struct marker *marker, uint64_t address, bool *leads_far)
{
    enum { MOST_EDGES = 1 << 16, FEWEST_EDGES = 64, LIBERAL_UNTIL = 1 << 21 };
    const struct heap_graph *graph = marker->graph;
    uint64_t *live = marker->marking->live, place;
    address_list met = {0};
    const uint64_t end =
        marker->probed_edges + (marker->probed_edges < LIBERAL_UNTIL ? MOST_EDGES : FEWEST_EDGES);
    bool sound = graph_place(graph, address, &place);
    if (sound && set_bit(live, place))
        VEC_PUSH(&met, address);
    for (size_t i = 0; sound && i < met.count; i++) {
        struct node node;
        sound = read_mapped(graph, met.items[i], &node);
        for (uint32_t edge = sound ? node_first_strong_edge(&node) : 0;
             sound && edge < node.edge_count && marker->probed_edges < end; edge++) {
            const uint64_t target = node_edge(graph, &node, edge);
            marker->probed_edges++;
            sound = !target || graph_place(graph, target, &place);
            if (target && sound && set_bit(live, place))
                VEC_PUSH(&met, target);
        }
    }
    VEC_EACH (each, &met)
        if (graph_place(graph, *each, &place))
            live[place / 64] &= ~(UINT64_C(1) << place % 64);
    VEC_FREE(&met);
    *leads_far = marker->probed_edges >= end;
    return sound;
}

/* A stale guess must take nothing from a true holder. So guesses come last and one at a time, from
 * a thread's oldest frame to its registers, and none counts that an earlier one has led to. */
static void mark_guesses(struct marker *marker, unsigned workers)
{
    for (size_t i = marker->graph->roots.count; i--;) {
        const struct root *root = &marker->graph->roots.items[i];
        bool leads_far;
        if (root->trust == ROOT_EXACT || root_tier(root) != marker->tier ||
            !leads_to_sound_objects(marker, root->object, &leads_far))
            continue;
        enter(marker, marker->tier, root->object);
        mark_pool(marker, leads_far ? workers : 1);
    }
}

static void mark_tier(struct marker *marker, enum tier tier, unsigned workers)
{
    marker->tier = tier;
    VEC_EACH (root, &marker->graph->roots)
        if (root_tier(root) == tier && root->trust == ROOT_EXACT)
            enter(marker, tier, root->object);
    mark_pool(marker, workers);
    mark_guesses(marker, workers);
    for (enter_referents(marker, tier); marker->pool.count; enter_referents(marker, tier))
        mark_pool(marker, workers);
    collect(marker, tier, workers);
}

void marking_run(const struct heap_graph *graph, const struct heap_work *work, struct marking *out)
{
    const size_t shapes = graph->model->shapes.count;
    const size_t words = (size_t)(graph_place_count(graph) / 64 + 1);
    /* Pages of a bitmap that are never written cost nothing. */
    *out = (struct marking){.classes = xcalloc(shapes, sizeof *out->classes),
                            .unsure = xcalloc(shapes, sizeof *out->unsure),
                            .live = xcalloc(words, sizeof *out->live),
                            .shared = xcalloc(words, sizeof *out->shared),
                            .bitmap_words = words};
    struct marker marker = {.graph = graph,
                            .work = work,
                            .marking = out,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .changed = PTHREAD_COND_INITIALIZER};
    const unsigned workers = MAX(1, MIN(work->workers, MAX_WORKERS));
    for (unsigned i = 0; i < workers; i++)
        marker.workers[i].classes = xcalloc(shapes, sizeof *out->classes);
    for (enum tier tier = 0; tier < TIER_COUNT; tier++)
        mark_tier(&marker, tier, workers);
    for (unsigned i = 0; i < workers; i++) {
        VEC_EACH (copy, &marker.workers[i].old_copies)
            VEC_PUSH(&out->old_copies, *copy);
        VEC_FREE(&marker.workers[i].old_copies);
        out->repeats += marker.workers[i].repeats;
        VEC_FREE(&marker.workers[i].stack);
        free(marker.workers[i].classes);
    }
    VEC_SORT_BY(&out->old_copies, identity);
    VEC_FREE(&marker.pool);
}

uint64_t marking_place_count(const struct marking *marking)
{
    uint64_t count = 0;
    for (enum tier tier = 0; tier < TIER_COUNT; tier++)
        count += marking->tiers[tier].count + marking->invalid[tier];
    return count;
}

uint64_t marking_copy_read(const struct marking *marking, uint64_t identity)
{
    const size_t below = VEC_COUNT_UP_TO(&marking->old_copies, identity, identity);
    return below && marking->old_copies.items[below - 1].identity == identity
               ? marking->old_copies.items[below - 1].address
               : identity;
}

void marking_free(struct marking *marking)
{
    for (enum tier tier = 0; tier < TIER_COUNT; tier++)
        VEC_FREE(&marking->entries[tier]);
    VEC_FREE(&marking->old_copies);
    free(marking->classes);
    free(marking->unsure);
    free(marking->live);
    free(marking->shared);
}
