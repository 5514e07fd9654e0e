#include "heap/holders.h"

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
    static const char *const GENERATED[] = {"[", "java.", "jdk.", "sun.", "com.sun.proxy.", NULL};
    struct addrmap held = {0};
    for (uint32_t node = 1; node < tree->first_of_tier[TIER_SOFT]; node++)
        if (tree_shape_of(heap, tree, node)->is_class_loader)
            addrmap_add(&held, tree_identity(heap, tree, node), 0);
    definition_list definitions = {0};
    VEC_EACH (class, &heap->model->classes) {
        const uint64_t loader = object_identity(heap->model, class->loader);
        if (!class->owns_loader_data && !starts_with_any(class->name, GENERATED) &&
            addrmap_find(&held, loader))
            VEC_PUSH(&definitions, (struct definition){class->name, loader});
    }
    addrmap_free(&held);
    VEC_SORT(&definitions, by_name);
    return definitions;
}

struct loader_copies loader_copies_find(const struct live_heap *heap,
                                        const struct dominator_tree *tree)
{
    struct loader_copies copies = {0};
    definition_list all = list_definitions(heap, tree);
    size_t best = 0;
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        while (end < all.count && by_name(&all.items[first], &all.items[end]) == 0)
            end++;
        if (end - first > MAX(copies.count, 1)) {
            best = first;
            copies.count = (uint32_t)(end - first);
            copies.class_name = all.items[first].name;
        }
    }
    for (size_t i = best; i < best + copies.count; i++)
        addrmap_add(&copies.members, all.items[i].loader, 0);
    VEC_FREE(&all);
    VEC_EACH (class, &heap->model->classes)
        if (class->mirror &&
            addrmap_find(&copies.members, object_identity(heap->model, class->loader)))
            addrmap_add(&copies.members, object_identity(heap->model, class->mirror), 0);
    return copies;
}
