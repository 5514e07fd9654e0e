#include "heap/graph.h"

void graph_init(struct heap_graph *graph, const struct object_model *model)
{
    *graph = (struct heap_graph){.model = model,
                                 .mirrors = xcalloc(model->shapes.count, sizeof *graph->mirrors)};
}

void graph_deinit(struct heap_graph *graph)
{
    VEC_FREE(&graph->roots);
    VEC_FREE(&graph->metadata_edges);
    free(graph->mirrors);
}

void node_find_metadata(const struct heap_graph *graph, struct node *node)
{
    const uint64_t from = object_identity(graph->model, node->object.address);
    const size_t first = VEC_COUNT_UP_TO(&graph->metadata_edges, from, from - 1);
    node->metadata_count = (uint32_t)(VEC_COUNT_UP_TO(&graph->metadata_edges, from, from) - first);
    node->metadata = node->metadata_count ? graph->metadata_edges.items + first : NULL;
}
