#include "report/heap_report.h"

void heap_report_free(struct heap_report *report)
{
    VEC_FREE(&report->classes);
    VEC_FREE(&report->suspects);
    VEC_FREE(&report->holders);
    VEC_FREE(&report->blocks);
    diagnostics_free(&report->diagnostics);
    arena_free(&report->arena);
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct class_growth *)left)->name,
                  ((const struct class_growth *)right)->name);
}

static int by_bytes(const void *left, const void *right)
{
    const struct class_growth *a = left, *b = right;
    return a->bytes == b->bytes ? by_name(a, b) : a->bytes < b->bytes ? 1 : -1;
}

static int by_retained(const void *left, const void *right)
{
    const struct holder_growth *a = left, *b = right;
    return (a->retained < b->retained) - (a->retained > b->retained);
}

static void compare_classes(const struct heap_report *later, struct heap_growth *growth)
{
    VEC(struct class_growth) both = {0};
    VEC_EACH (class, &later->classes)
        VEC_PUSH(&both, (struct class_growth){class->name, (int64_t) class->count,
                                              (int64_t) class->bytes});
    VEC_EACH (class, &growth->earlier->classes)
        VEC_PUSH(&both, (struct class_growth){class->name, -(int64_t) class->count,
                                              -(int64_t) class->bytes});
    VEC_SORT(&both, by_name);
    for (size_t i = 0; i < both.count;) {
        struct class_growth sum = {.name = both.items[i].name};
        for (; i < both.count && by_name(&sum, &both.items[i]) == 0; i++) {
            sum.count += both.items[i].count;
            sum.bytes += both.items[i].bytes;
        }
        if (sum.count || sum.bytes)
            VEC_PUSH(&growth->classes, sum);
    }
    VEC_FREE(&both);
    VEC_SORT(&growth->classes, by_bytes);
}

static bool same_text(const char *left, const char *right)
{
    return left && right ? strcmp(left, right) == 0 : left == right;
}

/* Objects move, so only its path tells a holder again. A table's indexes change as it grows. */
static bool same_holder(const struct heap_holder *a, const struct heap_holder *b)
{
    if (a->kind != b->kind || !same_text(a->class_name, b->class_name))
        return false;
    if (a->kind != HELD_BY_OBJECT)
        return true;
    if (a->path.step_count != b->path.step_count || !same_text(a->path.thread, b->path.thread))
        return false;
    for (size_t i = 0; i < a->path.step_count; i++) {
        const struct path_step *x = &a->path.steps[i], *y = &b->path.steps[i];
        if (!same_text(x->class_name, y->class_name) ||
            ((x->is_class || x->class_name[0] != '[') && !same_text(x->field, y->field)))
            return false;
    }
    return true;
}

static bool is_taken(const struct heap_growth *growth, const struct heap_holder *earlier)
{
    VEC_EACH (each, &growth->holders)
        if (each->earlier == earlier)
            return true;
    return false;
}

static const struct heap_holder *find_holder(const struct heap_growth *growth,
                                             const struct heap_holder *wanted)
{
    const heap_holder_list *lists[] = {&growth->earlier->suspects, &growth->earlier->holders};
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        VEC_EACH (holder, lists[i])
            if (same_holder(holder, wanted) && !is_taken(growth, holder))
                return holder;
    return NULL;
}

/* A holder with no match may be an old one under a new path, so it counts as new only as far as
 * the objects in it have become more. */
static bool is_new(const struct heap_growth *growth, const struct heap_holder *holder)
{
    const char *name = holder->pile_count ? holder->piles[0].name : holder->class_name;
    const uint64_t count = holder->pile_count ? holder->piles[0].count : holder->count;
    VEC_EACH (class, &growth->classes)
        if (strcmp(class->name, name) == 0)
            return 2 * class->count >= (int64_t)count &&
                   2 * growth->bytes >= (int64_t)holder->retained / 2;
    return false;
}

void heap_growth_find(const struct heap_report *earlier, const struct heap_report *later,
                      struct heap_growth *out)
{
    *out = (struct heap_growth){.earlier = earlier,
                                .objects = (int64_t)(later->live.count - earlier->live.count),
                                .bytes = (int64_t)(later->live.bytes - earlier->live.bytes)};
    compare_classes(later, out);
    const heap_holder_list *lists[] = {&later->suspects, &later->holders};
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        VEC_EACH (holder, lists[i]) {
            const struct heap_holder *before = find_holder(out, holder);
            const int64_t more = (int64_t)(holder->retained - (before ? before->retained : 0));
            if (before || is_new(out, holder))
                VEC_PUSH(&out->holders, (struct holder_growth){holder, before, more});
        }
    VEC_SORT(&out->holders, by_retained);
    while (out->holders.count &&
           VEC_LAST(&out->holders)->retained <= (int64_t)(later->live.bytes / 100))
        out->holders.count--;
}

void heap_growth_free(struct heap_growth *growth)
{
    VEC_FREE(&growth->classes);
    VEC_FREE(&growth->holders);
}
