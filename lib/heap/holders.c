/* From the top of the dominator tree, go down for as long as a few children retain nearly all.
 * Where that ends, bytes fan out into many small objects: there something has piled up. */
#include "heap/holders.h"

/* Shares of the live heap, in percent, from which something may be a suspect, and is listed. */
enum { SUSPECT_SHARE = 10, HOLDER_SHARE = 2, MAX_HOLDERS = 20, MAX_DEPTH = 40 };
/* A JVM that has only started has holders of a few MiB, which are much of its heap. */
#define SMALLEST_SUSPECT (4 * MIB)

/* A holder, as it lies in the tree. */
struct candidate {
    enum holder_kind kind;
    uint32_t node;   /* The object, or one of the group. */
    uint32_t parent; /* Of a group. */
    uint32_t count;
    uint64_t retained;
};

typedef VEC(struct candidate) candidate_list;

struct inquiry {
    struct live_heap *heap;
    const struct dominator_tree *tree;
    struct heap_report *report;
    bool values;
    uint64_t threshold; /* Of the descent under way. */
    candidate_list found;
    struct loader_leak loaders;
};

static const char *name_of(const struct inquiry *inquiry, uint32_t node)
{
    return live_heap_class_name(inquiry->heap, tree_shape(inquiry->tree, node));
}

static enum shape_kind kind_of(const struct inquiry *inquiry, uint32_t node)
{
    return tree_shape_of(inquiry->heap, inquiry->tree, node)->kind;
}

bool is_jdk_class(const char *name)
{
    static const char *const JDK[] = {"java.", "javax.", "jdk.", "sun.", "com.sun.proxy.", NULL};
    return starts_with_any(name, JDK);
}

/* Executors and timers share the package, but their queues have names that a user knows. */
static bool is_collection_part(const struct inquiry *inquiry, uint32_t node)
{
    const char *name = node ? name_of(inquiry, node) : "";
    return starts_with(name, "java.util.") &&
           (strstr(name, "Queue") || !(strstr(name, "Executor") || strstr(name, "Timer")));
}

static uint32_t largest_child(const struct dominator_tree *tree, uint32_t node)
{
    uint32_t largest = 0;
    TREE_EACH_CHILD (child, tree, node)
        if (!largest || tree_retained(tree, child) > tree_retained(tree, largest))
            largest = child;
    return largest;
}

/* Whether the node begins a list or a tree, in which its class keeps coming back. */
static bool is_link(const struct inquiry *inquiry, uint32_t node)
{
    enum { STEPS = 12, REPEATS = 3 };
    const struct dominator_tree *tree = inquiry->tree;
    unsigned repeats = 0;
    uint32_t below = node;
    for (int i = 0; i < STEPS && (below = largest_child(tree, below)) &&
                    kind_of(inquiry, below) != SHAPE_OBJECT_ARRAY;
         i++)
        repeats += tree_shape(tree, below) == tree_shape(tree, node);
    return repeats >= REPEATS;
}

static bool leads_on(const struct inquiry *inquiry, uint32_t node)
{
    const struct dominator_tree *tree = inquiry->tree;
    const uint64_t whole = tree_retained(tree, node);
    uint64_t in_large = 0;
    uint32_t large = 0, last_shape = UINT32_MAX, alike = 0;
    TREE_EACH_CHILD (child, tree, node)
        if (tree_retained(tree, child) >= inquiry->threshold) {
            in_large += tree_retained(tree, child);
            large++;
            alike += tree_shape(tree, child) == last_shape;
            last_shape = tree_shape(tree, child);
        }
    /* Several large items are still the contents of one collection. */
    if (!large || (large > 1 && kind_of(inquiry, node) == SHAPE_OBJECT_ARRAY) ||
        (alike && is_collection_part(inquiry, node)))
        return false;
    return whole - in_large < whole * 3 / 10 ||
           (whole - in_large < inquiry->threshold && kind_of(inquiry, node) != SHAPE_OBJECT_ARRAY &&
            !is_collection_part(inquiry, node));
}

/* What two collections share belongs to neither, and hangs from whatever holds them both. */
static void add_groups(struct inquiry *inquiry, uint32_t parent)
{
    const struct dominator_tree *tree = inquiry->tree;
    const size_t shapes = inquiry->heap->model->shapes.count;
    AUTO_FREE struct candidate *groups = xcalloc(shapes, sizeof *groups);
    TREE_EACH_CHILD (child, tree, parent) {
        struct candidate *group = &groups[tree_shape(tree, child)];
        const uint64_t retained = tree_retained(tree, child);
        if (child >= tree->first_of_tier[TIER_SOFT] || retained >= inquiry->threshold)
            continue;
        const bool is_largest = !group->node || retained > tree_retained(tree, group->node);
        *group = (struct candidate){HELD_BY_GROUP, is_largest ? child : group->node, parent,
                                    group->count + 1, group->retained + retained};
    }
    for (size_t i = 0; i < shapes; i++)
        if (groups[i].retained >= inquiry->threshold &&
            kind_of(inquiry, groups[i].node) != SHAPE_MIRROR)
            VEC_PUSH(&inquiry->found, groups[i]);
}

/* `owner` is what a programmer would call the parent, if the node may be only its inside: for the
 * table of a HashSet's HashMap, that is the HashSet. */
static void descend(struct inquiry *inquiry, uint32_t node, uint32_t owner, unsigned depth)
{
    const struct dominator_tree *tree = inquiry->tree;
    const bool is_top = !node || kind_of(inquiry, node) == SHAPE_MIRROR;
    const bool links = !is_top && is_link(inquiry, node);
    const bool is_array = !is_top && name_of(inquiry, node)[0] == '[';
    const bool is_inside = owner && (is_array || (is_collection_part(inquiry, owner) &&
                                                  (links || is_collection_part(inquiry, node))));
    const uint32_t named = is_inside ? owner : node;
    if (depth == MAX_DEPTH || links || (!is_top && !leads_on(inquiry, node))) {
        VEC_PUSH(&inquiry->found,
                 (struct candidate){HELD_BY_OBJECT, named, 0, 1, tree_retained(tree, named)});
        return;
    }
    if (is_top)
        add_groups(inquiry, node);
    TREE_EACH_CHILD (child, tree, node) {
        const uint64_t retained = tree_retained(tree, child);
        const bool owns = !is_top && !is_array && retained > tree_retained(tree, named) / 10 * 7 &&
                          (depth < 2 || !strstr(name_of(inquiry, node), "Map$"));
        if (retained >= inquiry->threshold && child < tree->first_of_tier[TIER_SOFT])
            descend(inquiry, child, owns ? named : 0, depth + 1);
    }
}

static int by_retained(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return compare_u64(b->retained, a->retained) ?: compare_u64(a->node, b->node);
}

static candidate_list find_candidates(struct inquiry *inquiry, uint64_t threshold)
{
    inquiry->threshold = MAX(threshold, 1);
    inquiry->found = (candidate_list){0};
    descend(inquiry, 0, 0, 0);
    VEC_SORT(&inquiry->found, by_retained);
    return inquiry->found;
}

static bool is_in_group(const struct inquiry *inquiry, const struct candidate *group, uint32_t node)
{
    const struct dominator_tree *tree = inquiry->tree;
    return tree_shape(tree, node) == tree_shape(tree, group->node) &&
           node < tree->first_of_tier[TIER_SOFT] &&
           tree_retained(tree, node) <= tree_retained(tree, group->node);
}

/* The program's own classes say most, and the nodes of collections least. */
static unsigned interest(const char *name)
{
    if (strcmp(name, "java.lang.Class") == 0)
        return 0;
    if (name[0] == '[')
        return name[1] != 'L' && name[1] != '[';
    if (!is_jdk_class(name))
        return 2;
    return !(starts_with(name, "java.util.") && strchr(name, '$'));
}

static void choose_piles(const struct inquiry *inquiry, struct class_share *shares,
                         struct heap_holder *holder)
{
    while (holder->pile_count < MAX_PILES) {
        uint32_t best = 0;
        uint64_t best_score = 0;
        for (uint32_t shape = 0; shape < inquiry->heap->model->shapes.count; shape++) {
            if (shares[shape].count < 2 || shares[shape].retained < holder->retained / 10)
                continue;
            const uint64_t rank = interest(live_heap_class_name(inquiry->heap, shape));
            const uint64_t score = rank << 56 | shares[shape].retained;
            if (score > best_score && (rank || !holder->pile_count)) {
                best = shape;
                best_score = score;
            }
        }
        if (!best_score)
            return;
        holder->piles[holder->pile_count++] =
            (struct heap_class){live_heap_class_name(inquiry->heap, best), shares[best].count,
                                .retained = shares[best].retained};
        shares[best].count = 0;
    }
}

/* A map's keys; without `keys`, strings and a few of what piles up. */
static struct heap_value sample_of(const struct inquiry *inquiry, uint32_t node, bool keys,
                                   const struct heap_holder *holder)
{
    const uint64_t object = dominator_tree_object(&inquiry->heap->graph, inquiry->tree, node);
    const char *name = name_of(inquiry, node);
    if (keys)
        return key_of_entry(inquiry->heap, object);
    return name == holder->piles[0].name || strcmp(name, "java.lang.String") == 0
               ? heap_value_of(inquiry->heap, object)
               : (struct heap_value){0};
}

static void take_samples(const struct inquiry *inquiry, uint32_t top, bool keys,
                         struct heap_holder *holder)
{
    enum { MAX_STEPS = 400 };
    struct tree_walk walk = {top, top, false};
    for (int i = 0; i < MAX_STEPS && holder->sample_count < MAX_SAMPLES; i++) {
        const struct heap_value value =
            walk.leaving ? (struct heap_value){0} : sample_of(inquiry, walk.node, keys, holder);
        bool is_new = value.text;
        for (size_t j = 0; is_new && j < holder->sample_count; j++)
            is_new = strcmp(holder->samples[j].text, value.text) != 0;
        if (is_new) {
            holder->samples[holder->sample_count++] = value;
            holder->samples_are_keys = keys;
        }
        if (!tree_walk_step(inquiry->tree, &walk))
            return;
    }
}

/* Where a path should end. In one of a group it goes on to what fills that one, and so names the
 * field: for a pool's threads, that of a ThreadLocal. */
static uint32_t end_of_path(const struct inquiry *inquiry, const struct candidate *candidate)
{
    if (candidate->kind != HELD_BY_GROUP)
        return candidate->node;
    struct inquiry inside = *inquiry;
    inside.threshold = tree_retained(inquiry->tree, candidate->node) / 10 * 7 + 1;
    inside.found = (candidate_list){0};
    descend(&inside, candidate->node, 0, 1);
    const uint32_t end = inside.found.count ? inside.found.items->node : candidate->node;
    VEC_FREE(&inside.found);
    return is_collection_part(inquiry, end) ? end : candidate->node;
}

static struct heap_holder describe(const struct inquiry *inquiry, const struct candidate *candidate)
{
    const struct dominator_tree *tree = inquiry->tree;
    const uint32_t end = end_of_path(inquiry, candidate);
    struct heap_holder holder = {.kind = candidate->kind,
                                 .class_name = name_of(inquiry, candidate->node),
                                 .count = candidate->count,
                                 .address = tree_identity(inquiry->heap, tree, end),
                                 .retained = candidate->retained};
    AUTO_FREE struct class_share *shares =
        xcalloc(inquiry->heap->model->shapes.count, sizeof *shares);
    if (candidate->kind == HELD_BY_OBJECT) {
        tree_add_shares(tree, candidate->node, shares);
    } else if (candidate->kind == HELD_BY_LOADERS) {
        holder.repeated_class = inquiry->loaders.class_name;
        loader_leak_below(&inquiry->loaders, inquiry->heap, tree, 0, shares);
        shares[tree_shape(tree, candidate->node)].count = 0;
    } else {
        TREE_EACH_CHILD (child, tree, candidate->parent)
            if (is_in_group(inquiry, candidate, child))
                tree_add_shares(tree, child, shares);
    }
    choose_piles(inquiry, shares, &holder);
    if (!inquiry->values || candidate->kind == HELD_BY_LOADERS)
        return holder;
    take_samples(inquiry, end, true, &holder);
    if (!holder.sample_count)
        take_samples(inquiry, end, false, &holder);
    return holder;
}

/* Any heap has a largest holder. It is a suspect only if it is a good part of all the room there
 * is, or if such holders outweigh the rest of the program. */
static void keep_suspects(const struct inquiry *inquiry, candidate_list *candidates)
{
    const struct heap_report *report = inquiry->report;
    const uint64_t room = report->jvm.vitals.heap.max;
    uint64_t together = 0;
    VEC_EACH (candidate, candidates)
        together += candidate->retained;
    if (together >= (report->live.bytes - report->tiers[TIER_FINAL].bytes) / 2)
        return;
    while (candidates->count && (!room || VEC_LAST(candidates)->retained < room / 5))
        candidates->count--;
}

/* The leak takes the place of the suspects that mostly hold those loaders. */
static void add_loader_leak(struct inquiry *inquiry, candidate_list *suspects)
{
    const struct dominator_tree *tree = inquiry->tree;
    const struct loader_leak *loaders = &inquiry->loaders;
    struct candidate leak = {HELD_BY_LOADERS, .count = loaders->count, loaders->retained};
    /* If one of them is in use, it is mostly met first or last. */
    for (uint32_t node = 1, met = 0; node < tree->count && met <= leak.count / 2; node++)
        if (kind_of(inquiry, node) != SHAPE_MIRROR &&
            loader_leak_has(loaders, inquiry->heap, tree, node)) {
            leak.node = node;
            met++;
        }
    size_t kept = 0;
    VEC_EACH (suspect, suspects)
        if (loader_leak_below(loaders, inquiry->heap, tree, suspect->node, NULL) <
            tree_retained(tree, suspect->node) / 2)
            suspects->items[kept++] = *suspect;
    suspects->count = kept;
    VEC_PUSH(suspects, leak);
    VEC_SORT(suspects, by_retained);
}

static void publish(const struct inquiry *inquiry, const candidate_list *candidates,
                    heap_holder_list *out, path_request_list *requests)
{
    VEC_RESERVE(out, candidates->count); /* The requests point into it. */
    VEC_EACH (candidate, candidates) {
        VEC_PUSH(out, describe(inquiry, candidate));
        const enum tier tier = tree_tier(inquiry->tree, candidate->node);
        VEC_LAST(out)->is_unsure = tier_is_unsure(tier);
        VEC_PUSH(requests,
                 (struct path_request){VEC_LAST(out)->address, tier, &VEC_LAST(out)->path});
    }
}

/* A smaller threshold also finds the parts of each suspect, so what is left must bound the rest. */
static void drop_listed(candidate_list *holders, const candidate_list *suspects, uint64_t live)
{
    size_t kept = 0;
    VEC_EACH (suspect, suspects)
        live -= MIN(live, suspect->retained);
    VEC_EACH (holder, holders) {
        bool is_listed = holder->retained > live;
        VEC_EACH (suspect, suspects)
            is_listed |= holder->node == suspect->node;
        if (!is_listed && kept < MAX_HOLDERS)
            holders->items[kept++] = *holder;
    }
    holders->count = kept;
}

/* By bytes of their own, arrays always win. What the references lead to says more. */
static void name_referents(const struct inquiry *inquiry, enum tier tier)
{
    const struct dominator_tree *tree = inquiry->tree;
    AUTO_FREE struct tally *classes = xcalloc(inquiry->heap->model->shapes.count, sizeof *classes);
    struct heap_class *most = &inquiry->report->most_of_tier[tier];
    TREE_EACH_CHILD (child, tree, 0) {
        if (tree_tier(tree, child) != tier)
            continue;
        struct tally *class = &classes[tree_shape(tree, child)];
        tally_add(class, (struct tally){1, tree_retained(tree, child)});
        if (class->bytes > most->retained)
            *most = (struct heap_class){name_of(inquiry, child), class->count,
                                        .retained = class->bytes};
    }
}

void holders_find(struct live_heap *heap, const struct dominator_tree *tree, bool values,
                  struct heap_report *report, path_request_list *requests)
{
    struct inquiry inquiry = {heap, tree, report, values, .loaders = loader_leak_find(heap, tree)};
    const uint64_t live = report->live.bytes;
    candidate_list suspects = {0};
    if (!report->is_damaged) {
        suspects = find_candidates(&inquiry, MAX(live / 100 * SUSPECT_SHARE, SMALLEST_SUSPECT));
        keep_suspects(&inquiry, &suspects);
        if (inquiry.loaders.count)
            add_loader_leak(&inquiry, &suspects);
    }
    candidate_list holders = find_candidates(&inquiry, live / 100 * HOLDER_SHARE);
    drop_listed(&holders, &suspects, live);
    publish(&inquiry, &suspects, &report->suspects, requests);
    publish(&inquiry, &holders, &report->holders, requests);
    for (enum tier tier = TIER_SOFT; tier <= TIER_PHANTOM; tier++)
        if (report->tiers[tier].count)
            name_referents(&inquiry, tier);
    VEC_FREE(&suspects);
    VEC_FREE(&holders);
    addrmap_free(&inquiry.loaders.members);
}
