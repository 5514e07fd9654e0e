/* A redeployment that leaks leaves loaders that have each defined the same class. So do the
 * applications of one server that each bring the same library, but of those the server keeps each
 * loader in a field. A leaked one is an orphan: only its own objects and the JDK's refer to it. */
#include "heap/holders.h"

/* How many are a leak: orphans beside a loader that is in use, orphans that retain half of the
 * heap, orphans that retain a hundredth of it, and loaders of any kind that do. Each also takes
 * room outside the heap, so from COUNTLESS on their size does not matter. */
enum { BESIDE_CURRENT = 2, LARGE_ORPHANS = 3, MANY_ORPHANS = 10, MANY = 30, COUNTLESS = 1000 };

struct definition {
    const char *name;
    uint64_t loader;
};

typedef VEC(struct definition) definition_list;

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct definition *)left)->name,
                  ((const struct definition *)right)->name);
}

/* The JDK's own generated classes repeat by design. */
static definition_list list_definitions(const struct live_heap *heap,
                                        const struct dominator_tree *tree)
{
    struct addrmap held = {0};
    for (uint32_t node = 1; node < tree->first_of_tier[TIER_SOFT]; node++)
        if (tree_shape_of(heap, tree, node)->is_class_loader)
            addrmap_add(&held, tree_identity(heap, tree, node), 0);
    definition_list definitions = {0};
    VEC_EACH (class, &heap->model->classes) {
        const uint64_t loader = object_identity(heap->model, class->loader);
        if (!class->owns_loader_data && class->name[0] != '[' && !is_jdk_class(class->name) &&
            addrmap_find(&held, loader))
            VEC_PUSH(&definitions, (struct definition){class->name, loader});
    }
    addrmap_free(&held);
    VEC_SORT(&definitions, by_name);
    return definitions;
}

/* Leaves only the definitions of the name that has most. */
static void keep_most_repeated(definition_list *all)
{
    size_t best = 0, count = 0;
    for (size_t first = 0, end = 0; first < all->count; first = end) {
        while (end < all->count && by_name(&all->items[first], &all->items[end]) == 0)
            end++;
        if (end - first > count) {
            best = first;
            count = end - first;
        }
    }
    for (size_t i = 0; i < count; i++)
        all->items[i] = all->items[best + i];
    all->count = count;
}

bool loader_leak_has(const struct loader_leak *leak, const struct live_heap *heap,
                     const struct dominator_tree *tree, uint32_t node)
{
    const struct shape *shape = tree_shape_of(heap, tree, node);
    return node && (shape->is_class_loader || shape->kind == SHAPE_MIRROR) &&
           addrmap_find(&leak->members, tree_identity(heap, tree, node));
}

uint64_t loader_leak_below(const struct loader_leak *leak, const struct live_heap *heap,
                           const struct dominator_tree *tree, uint32_t top,
                           struct class_share *shares)
{
    uint64_t retained = 0;
    struct tree_walk walk = {top, top, false};
    do {
        if (walk.leaving || !loader_leak_has(leak, heap, tree, walk.node))
            continue;
        retained += tree_retained(tree, walk.node);
        if (shares)
            tree_add_shares(tree, walk.node, shares);
        walk.leaving = true;
    } while (tree_walk_step(tree, &walk));
    return retained;
}

/* All of `copies` but those in `left_out`. */
static struct loader_leak gather(const struct live_heap *heap, const struct dominator_tree *tree,
                                 const definition_list *copies, const struct addrmap *left_out)
{
    struct loader_leak leak = {.class_name = copies->items->name};
    VEC_EACH (copy, copies)
        if (!addrmap_find(left_out, copy->loader)) {
            addrmap_add(&leak.members, copy->loader, 0);
            leak.count++;
        }
    VEC_EACH (class, &heap->model->classes)
        if (class->mirror &&
            addrmap_find(&leak.members, object_identity(heap->model, class->loader)))
            addrmap_add(&leak.members, object_identity(heap->model, class->mirror), 0);
    leak.retained = loader_leak_below(&leak, heap, tree, 0, NULL);
    return leak;
}

/* Which shapes could be a server's record of an application. The caller frees the result. */
static bool *list_keepers(const struct live_heap *heap, const struct loader_leak *all)
{
    const struct object_model *model = heap->model;
    bool *keepers = xcalloc(model->shapes.count, sizeof *keepers);
    VEC_EACH (shape, &model->shapes) {
        const struct java_class *class = &model->classes.items[shape->index];
        keepers[shape->index] = shape->kind == SHAPE_INSTANCE && !shape->is_class_loader &&
                                !shape->strength && !is_jdk_class(class->name) &&
                                !addrmap_find(&all->members, object_identity(model, class->loader));
    }
    return keepers;
}

/* A thread's context class loader is no sign of use: it is the best known way to leak one. */
static void add_kept(struct live_heap *heap, uint64_t keeper, const struct addrmap *peers,
                     struct addrmap *kept)
{
    const struct object_model *model = heap->model;
    struct object object;
    if (!object_read(model, keeper, &object))
        return;
    for (uint32_t slot = 0; slot < object.slot_count; slot++) {
        const uint64_t target = object_identity(model, object_slot(model, &object, slot));
        if (target && addrmap_find(peers, target) && !addrmap_find(kept, target) &&
            strcmp(slot_name(heap, &object, slot), "contextClassLoader") != 0)
            addrmap_add(kept, target, 0);
    }
}

/* The copies' loaders, and any other of their class, unless that is the JDK's. The application that
 * has just been deployed may not have loaded the repeated class yet. */
static struct addrmap list_peers(const struct live_heap *heap, const struct dominator_tree *tree,
                                 const definition_list *copies)
{
    struct addrmap peers = {0};
    struct object first;
    VEC_EACH (copy, copies)
        addrmap_add(&peers, copy->loader, 0);
    if (object_read(heap->model, copies->items->loader, &first) &&
        !is_jdk_class(live_heap_class_name(heap, first.shape->index)))
        for (uint32_t node = 1; node < tree->count; node++)
            if (tree_shape(tree, node) == first.shape->index)
                addrmap_add(&peers, tree_identity(heap, tree, node), 0);
    return peers;
}

/* Those of the peers that are in use. */
static struct addrmap find_kept(struct live_heap *heap, const struct dominator_tree *tree,
                                const definition_list *copies, const struct loader_leak *all)
{
    AUTO_FREE bool *keepers = list_keepers(heap, all);
    struct addrmap kept = {0}, peers = list_peers(heap, tree, copies);
    for (struct tree_walk walk = {0}; tree_walk_step(tree, &walk);) {
        if (walk.leaving)
            continue;
        if (walk.node >= tree->first_of_tier[TIER_SOFT] ||
            loader_leak_has(all, heap, tree, walk.node))
            walk.leaving = true;
        else if (keepers[tree_shape(tree, walk.node)])
            add_kept(heap, dominator_tree_object(&heap->graph, tree, walk.node), &peers, &kept);
    }
    addrmap_free(&peers);
    return kept;
}

static bool is_many(const struct loader_leak *leak, uint32_t least, uint64_t live)
{
    return leak->count >= COUNTLESS || (leak->count >= least && leak->retained >= live / 100);
}

static struct loader_leak judge(struct live_heap *heap, const struct dominator_tree *tree,
                                const definition_list *copies)
{
    const uint64_t live = tree_retained(tree, 0);
    struct loader_leak all = gather(heap, tree, copies, &(struct addrmap){0});
    struct addrmap kept = find_kept(heap, tree, copies, &all);
    struct loader_leak orphans = gather(heap, tree, copies, &kept);
    const uint32_t least = kept.table ? BESIDE_CURRENT : MANY_ORPHANS;
    addrmap_free(&kept);
    if (is_many(&orphans, least, live) ||
        (orphans.count >= LARGE_ORPHANS && orphans.retained >= live / 2)) {
        addrmap_free(&all.members);
        return orphans;
    }
    addrmap_free(&orphans.members);
    all.count = is_many(&all, MANY, live) ? all.count : 0;
    return all;
}

struct loader_leak loader_leak_find(struct live_heap *heap, const struct dominator_tree *tree)
{
    AUTO_VEC definition_list copies = list_definitions(heap, tree);
    keep_most_repeated(&copies);
    return copies.count > BESIDE_CURRENT ? judge(heap, tree, &copies) : (struct loader_leak){0};
}
