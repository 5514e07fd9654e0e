/* Prints what lib/heap and the object model find in a full core, for tests to compare with the JVM.
 *
 *   census CORE           totals, and "class NAME COUNT BYTES RETAINED" for each class with objects
 *   census CORE CLASS     also that class's loader, fields, static values, and what those retain
 *
 * The time that each step took goes to standard error. */
#include "core/core_file.h"
#include "heap/retained.h"
#include "heap/roots.h"

#include <stdio.h>

enum { WORKERS = 2 };

static void lap(const char *step)
{
    static double wall_before, cpu_before;
    const double wall = (double)monotonic_ns() / 1e9, cpu = (double)clock() / CLOCKS_PER_SEC;
    if (step)
        fprintf(stderr, "%s: %.3f s, %.3f s of CPU\n", step, wall - wall_before, cpu - cpu_before);
    wall_before = wall;
    cpu_before = cpu;
}

static uint64_t retained_by(const struct heap_graph *graph, const struct dominator_tree *tree,
                            uint64_t object)
{
    for (uint32_t node = 1; node < tree->count; node++)
        if (object_identity(graph->model, dominator_tree_object(graph, tree, node)) ==
            object_identity(graph->model, object))
            return tree->retained[node];
    return 0;
}

static void print_class(struct java_heap *heap, const struct heap_graph *graph,
                        const struct dominator_tree *tree, const struct java_class *class)
{
    const struct klass *loader = oop_klass(heap, class->loader);
    printf("loader %s\nmirror %s\n", loader ? loader->name : "boot",
           klass_of_mirror(heap, class->mirror) == class->klass ? "right" : "wrong");
    declared_field_list fields = {0};
    class_list_fields(heap, class->klass, &fields);
    VEC_EACH (listed, &fields) {
        struct declared_field field;
        uint64_t value;
        printf("field %s %s", listed->name, listed->signature);
        if (!class_find_field(heap, class->klass, listed->name, &field) || !field.is_static ||
            !class_field_value(heap, &field, 0, &value))
            puts(listed->is_injected ? " injected" : "");
        else if (strchr("L[", field.signature[0]))
            printf(" retains %" PRIu64 "\n", retained_by(graph, tree, value));
        else
            printf(" = %" PRId64 "\n", (int64_t)value);
    }
    VEC_FREE(&fields);
}

static void print_totals(const struct object_model *model, const struct marking *marking,
                         const struct dominator_tree *tree)
{
    static const char *const TIERS[TIER_COUNT] = {"strong", "stack", "soft",
                                                  "final",  "weak",  "phantom"};
    static const char *const MOTIONS[] = {"still", "copying", "evacuating", "sliding"};
    printf("motion %s\ninvalid %" PRIu64 "\n", MOTIONS[model->motion],
           marking->invalid[TIER_STRONG]);
    for (enum tier tier = 0; tier < TIER_COUNT; tier++)
        printf("tier %s %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", TIERS[tier],
               marking->tiers[tier].count, marking->tiers[tier].bytes, marking->invalid[tier]);
    for (size_t i = 0; i < model->classes.count; i++)
        if (marking->classes[i].count)
            printf("class %s %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", model->classes.items[i].name,
                   marking->classes[i].count, marking->classes[i].bytes, tree->class_retained[i]);
}

static bool take_census(struct jvm *jvm, const char *class_name, struct error *error)
{
    struct java_heap *heap = jvm->heap;
    struct object_model *model = object_model_open(heap, error);
    if (!model)
        return false;
    lap("shapes");
    struct heap_graph graph;
    graph_init(&graph, model);
    const bool whole = jvm->knows_threads && roots_find(&graph, jvm);
    printf("roots %s\n", whole && model->classes_are_whole ? "whole" : "partial");
    lap("roots");
    struct marking marking;
    marking_run(&graph, WORKERS, &marking);
    lap("marking");
    struct dominator_tree tree;
    const bool built = dominator_tree_build(&graph, &marking, &tree, error);
    lap("dominators");
    if (built) {
        print_totals(model, &marking, &tree);
        VEC_EACH (class, &model->classes)
            if (class_name && strcmp(class->name, class_name) == 0)
                print_class(heap, &graph, &tree, class);
        dominator_tree_free(&tree);
    }
    marking_free(&marking);
    graph_deinit(&graph);
    object_model_close(model);
    return built;
}

int main(int argc, char **argv)
{
    struct error error = {"usage: census CORE-OF-A-JVM [CLASS]"};
    lap(NULL);
    struct target *target =
        argc > 1 ? target_open_core(argv[1], &(struct target_options){0}, &error) : NULL;
    struct vm_tables *tables = target ? vm_tables_load(target) : NULL;
    struct diagnostics diagnostics = {0};
    struct jvm *jvm = tables ? jvm_open(target, tables, &diagnostics) : NULL;
    const bool done = jvm && take_census(jvm, argv[2], &error);
    if (!done)
        fprintf(stderr, "census: %s\n", error.text);
    jvm_close(jvm, NULL);
    VEC_EACH (warning, &diagnostics.warnings)
        printf("warning %s\n", *warning);
    diagnostics_free(&diagnostics);
    vm_tables_free(tables);
    target_close(target);
    return !done;
}
