#include "heap/dominators.h"

enum { BAND = 1 << 16, BLOCK_EDGES = 511, LOOK_AHEAD = 16 };

/* It fills a page. */
struct edge_block {
    uint32_t count, earlier; /* Block 0 stays empty, and ends each chain. */
    struct other_edge edges[BLOCK_EDGES];
};

struct edge_band {
    uint64_t count;
    uint32_t last_block;
};

/* The sources of one band's edges, in the order of their targets. */
struct sorted_band {
    uint32_t *sources;
    size_t *starts; /* For each target, and one more. */
};

bool search_tree_init(struct search_tree *tree, uint32_t capacity, uint64_t other_edges,
                      struct room *room)
{
    const uint32_t bands = capacity / BAND + 1;
    const uint64_t blocks = other_edges / BLOCK_EDGES + bands + 1;
    /* However many edges there are, they take little memory for each node. */
    *tree = (struct search_tree){.count = 1,
                                 .nodes = room_take(room, capacity, sizeof *tree->nodes),
                                 .room = room,
                                 .bands = xcalloc(bands, sizeof *tree->bands),
                                 .block_capacity = (uint32_t)blocks,
                                 .most_in_memory = MAX(capacity, 8 * MIB)};
    if (tree->nodes && blocks <= UINT32_MAX)
        tree->blocks =
            room_take_sparingly(room, blocks, sizeof *tree->blocks, tree->most_in_memory);
    return tree->blocks != NULL;
}

static void store_edge(struct search_tree *tree, struct other_edge edge)
{
    struct edge_band *band = &tree->bands[edge.target / BAND];
    if (band->count % BLOCK_EDGES == 0) {
        if (tree->block_count + 1 == tree->block_capacity)
            return;
        tree->blocks[++tree->block_count].earlier = band->last_block;
        band->last_block = tree->block_count;
    }
    struct edge_block *block = &tree->blocks[band->last_block];
    block->edges[band->count++ % BLOCK_EDGES] = edge;
    block->count++;
}

/* Millions of objects may refer to one constant, and few of those edges matter. Every path to an
 * unshared node passes its parent, so the edge may as well leave from there. If that ancestor is
 * above the source of the last edge, and younger than the target, the last edge says it all. Of
 * the edges from the target's own ancestors, only the highest matters. */
static void sift_edge(struct search_tree *tree, uint32_t source, uint32_t target)
{
    enum { MAX_CLIMB = 8 };
    union node_record *nodes = tree->nodes;
    const uint32_t last = nodes[target].source - 1, floor = MAX(last, target);
    for (int i = 0; i < MAX_CLIMB && source > floor && !nodes[source].source; i++)
        source = nodes[source].parent;
    if (!last || source == target || source == last || (source > target && source < last))
        return;
    nodes[target].source = source + 1;
    if (source && last != nodes[target].parent && !(source < last && last < target))
        store_edge(tree, (struct other_edge){last, target});
}

void search_tree_add_edge(struct search_tree *tree, uint32_t source, uint32_t target)
{
    struct other_edge *oldest = &tree->delayed[tree->edge_count++ % DELAYED_EDGES];
    __builtin_prefetch(&tree->nodes[target]);
    if (oldest->target)
        sift_edge(tree, oldest->source, oldest->target);
    *oldest = (struct other_edge){source, target};
}

void search_tree_free(struct search_tree *tree)
{
    free(tree->bands);
    room_give_back(tree->room, tree->blocks);
}

/* EVAL: the record that has the least semidominator of the nodes above `current` on the way from
 * `node` to the root. On the way up each link is turned around, which leaves the way back without
 * a stack. */
static const union node_record *evaluate(union node_record *nodes, uint32_t node, uint32_t current)
{
    uint32_t below = 0;
    for (uint32_t above; (above = nodes[node].ancestor) > current; node = above) {
        nodes[node].ancestor = below;
        below = node;
    }
    for (uint32_t next; below; below = next) {
        next = nodes[below].ancestor;
        if (nodes[node].least < nodes[below].least)
            nodes[below] = nodes[node];
        nodes[below].ancestor = nodes[node].ancestor;
        node = below;
    }
    return &nodes[node];
}

/* A node's slot in `slots` serves three ends in turn: until the node is taken it heads the bucket
 * of those whose semidominator it is, then it links the node into such a bucket, and at last it
 * holds the dominator, or NODE_FLAG and a node that has the same one. */
static void empty_bucket(union node_record *nodes, uint32_t *slots, uint32_t current)
{
    for (uint32_t node = slots[current], next; node; node = next) {
        next = slots[node];
        const union node_record *found = evaluate(nodes, node, current);
        slots[node] = found->least < current ? NODE_FLAG | found->label : current;
    }
}

static void sort_band(const struct search_tree *tree, const struct edge_band *band, size_t targets,
                      struct sorted_band *out)
{
    const struct edge_block *blocks = tree->blocks;
    for (uint32_t block = band->last_block; block; block = blocks[block].earlier)
        for (uint32_t i = 0; i < blocks[block].count; i++)
            out->starts[blocks[block].edges[i].target % BAND]++;
    for (size_t i = 1; i <= targets; i++)
        out->starts[i] += out->starts[i - 1];
    for (uint32_t block = band->last_block; block; block = blocks[block].earlier)
        for (uint32_t i = 0; i < blocks[block].count; i++) {
            const struct other_edge edge = blocks[block].edges[i];
            out->sources[--out->starts[edge.target % BAND]] = edge.source;
        }
}

/* The lesser of `semi` and what an edge to the current node offers. */
static uint32_t lower(union node_record *nodes, uint32_t semi, uint32_t source, uint32_t current)
{
    const uint32_t offered =
        source <= current || !semi ? source : evaluate(nodes, source, current)->least;
    return MIN(semi, offered);
}

/* Takes the nodes from `end - 1` down to `first`. `band` is NULL if they have no stored edges. */
static void take_nodes(union node_record *nodes, uint32_t *slots, uint32_t first, uint32_t end,
                       const struct sorted_band *band)
{
    for (uint32_t node = end - 1; node >= first; node--) {
        empty_bucket(nodes, slots, node);
        const uint32_t parent = nodes[node].parent;
        uint32_t semi = parent;
        if (nodes[node].source) {
            __builtin_prefetch(&nodes[nodes[node - MIN(node, LOOK_AHEAD)].source]);
            semi = lower(nodes, semi, nodes[node].source - 1, node);
        }
        for (size_t i = band ? band->starts[node % BAND + 1] : 0;
             band && i-- > band->starts[node % BAND];) {
            __builtin_prefetch(&nodes[band->sources[i - MIN(i, LOOK_AHEAD)]]);
            semi = lower(nodes, semi, band->sources[i], node);
        }
        nodes[node].least = semi;
        nodes[node].label = node;
        /* A semidominator that is the parent, or the root, is the dominator. */
        if (semi == parent || !semi) {
            slots[node] = semi;
        } else {
            slots[node] = slots[semi];
            slots[semi] = node;
        }
    }
}

static bool take_band(struct search_tree *tree, uint32_t *slots, uint32_t index)
{
    const struct edge_band *band = &tree->bands[index];
    const uint32_t targets = MIN(BAND, tree->count - index * BAND);
    struct sorted_band sorted = {0};
    if (band->count) {
        sorted.sources = room_take_sparingly(tree->room, band->count, sizeof *sorted.sources,
                                             tree->most_in_memory);
        if (!sorted.sources)
            return false;
        sorted.starts = xcalloc(targets + 1, sizeof *sorted.starts);
        sort_band(tree, band, targets, &sorted);
    }
    take_nodes(tree->nodes, slots, MAX(index * BAND, 1), index * BAND + targets,
               band->count ? &sorted : NULL);
    room_give_back(tree->room, sorted.sources);
    free(sorted.starts);
    return true;
}

uint32_t *dominators_find(struct search_tree *tree)
{
    uint32_t *slots = room_take(tree->room, tree->count, sizeof *slots);
    if (!slots)
        return NULL;
    for (size_t i = 0; i < DELAYED_EDGES; i++)
        search_tree_add_edge(tree, 0, 0);
    for (uint32_t band = (tree->count - 1) / BAND + 1; band--;)
        if (!take_band(tree, slots, band)) {
            room_give_back(tree->room, slots);
            return NULL;
        }
    for (uint32_t node = 1; node < tree->count; node++)
        if (slots[node] & NODE_FLAG)
            slots[node] = slots[slots[node] & ~NODE_FLAG];
    return slots;
}
