#include "heap/holders.h"

/* A block under a SMALLEST'th of the heap is not worth a place in the picture. */
enum { MAX_DEPTH = 24, MAX_BLOCKS = 1 << 18, SMALLEST = 5000 };

struct branch {
    struct heap_block block;
    uint32_t shape, depth;
    uint32_t folded; /* How many open nodes below the one that entered it have no block. */
    uint32_t last_child, number;
    uint64_t last_key;
};

struct picture {
    struct live_heap *heap;
    const struct dominator_tree *tree;
    uint64_t smallest;
    VEC(struct branch) branches;
    struct addrmap children; /* A branch and a shape, to the index of the child. */
};

static uint32_t add_branch(struct picture *picture, uint32_t parent, uint32_t shape,
                           const char *mirrored)
{
    const struct branch branch = {
        .block = {.class_name = mirrored ?: live_heap_class_name(picture->heap, shape),
                  .is_class = mirrored != NULL,
                  .parent = parent},
        .shape = shape,
        .depth = picture->branches.items[parent].depth + 1};
    VEC_PUSH(&picture->branches, branch);
    return (uint32_t)picture->branches.count - 1;
}

/* A large class has a block of its own, since its name says who holds what is below. */
static uint32_t branch_for(struct picture *picture, uint32_t parent, uint32_t node)
{
    const struct shape *shape = tree_shape_of(picture->heap, picture->tree, node);
    if (shape->kind == SHAPE_MIRROR && tree_retained(picture->tree, node) >= picture->smallest)
        return add_branch(
            picture, parent, shape->index,
            mirrored_class_name(picture->heap, tree_identity(picture->heap, picture->tree, node)));
    const uint64_t key = (uint64_t)parent << 32 | (shape->index + 1);
    if (picture->branches.items[parent].last_key != key) {
        uint32_t *child = addrmap_find(&picture->children, key);
        if (!child) {
            child = addrmap_add(&picture->children, key, sizeof *child);
            *child = add_branch(picture, parent, shape->index, NULL);
        }
        picture->branches.items[parent].last_key = key;
        picture->branches.items[parent].last_child = *child;
    }
    return picture->branches.items[parent].last_child;
}

/* The links of a list or a tree all join the block of the first. */
static uint32_t enter(struct picture *picture, uint32_t at, uint32_t node)
{
    struct branch *branch = &picture->branches.items[at];
    const bool repeats =
        branch->shape == tree_shape(picture->tree, node) && !branch->block.is_class;
    if (repeats || branch->depth == MAX_DEPTH || picture->branches.count >= MAX_BLOCKS) {
        branch->block.count += repeats;
        branch->folded++;
        return at;
    }
    at = branch_for(picture, at, node);
    picture->branches.items[at].block.count++;
    picture->branches.items[at].block.retained += tree_retained(picture->tree, node);
    return at;
}

void blocks_find(struct live_heap *heap, const struct dominator_tree *tree,
                 struct heap_report *report)
{
    struct picture picture = {heap, tree, .smallest = tree_retained(tree, 0) / SMALLEST};
    VEC_PUSH(&picture.branches,
             (struct branch){{.retained = tree_retained(tree, 0)}, .shape = UINT32_MAX});
    uint32_t at = 0;
    for (struct tree_walk walk = {0}; tree_walk_step(tree, &walk);) {
        struct branch *branch = &picture.branches.items[at];
        if (!walk.leaving)
            at = enter(&picture, at, walk.node);
        else if (branch->folded)
            branch->folded--;
        else
            at = branch->block.parent;
    }
    VEC_EACH (branch, &picture.branches)
        if (branch->block.retained >= picture.smallest) {
            branch->number = (uint32_t)report->blocks.count;
            branch->block.parent = picture.branches.items[branch->block.parent].number;
            VEC_PUSH(&report->blocks, branch->block);
        }
    VEC_FREE(&picture.branches);
    addrmap_free(&picture.children);
}
