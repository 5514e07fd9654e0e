#include "render/info/info_render.h"

#include "render/page/page.h"

struct memory_kind_names memory_kind_names(enum memory_kind kind)
{
    static const struct memory_kind_names NAMES[MEMORY_KINDS] = {
        [MEMORY_JAVA_HEAP] = {"java-heap", "Java heap"},
        [MEMORY_METASPACE] = {"metaspace", "metaspace"},
        [MEMORY_CODE_CACHE] = {"code-cache", "code cache"},
        [MEMORY_GC] = {"gc", "collector's tables"},
        [MEMORY_STACKS] = {"stacks", "stacks"},
        [MEMORY_DIRECT] = {"direct-buffers", "direct buffers"},
        [MEMORY_MALLOC] = {"malloc", "malloc, in use"},
        [MEMORY_MALLOC_FREE] = {"malloc-free", "malloc, free"},
        [MEMORY_FILES] = {"files", "mapped files"},
        [MEMORY_OTHER] = {"other", "other"}};
    return NAMES[kind];
}

static uint64_t rank(const struct memory_account *account, enum memory_kind kind)
{
    return account->unknown[kind] ? 0 : account->resident[kind] + 1;
}

void memory_kinds_by_size(const struct memory_account *account, enum memory_kind out[MEMORY_KINDS])
{
    for (enum memory_kind kind = 0; kind < MEMORY_KINDS; kind++) {
        size_t place = kind;
        for (; place && rank(account, out[place - 1]) < rank(account, kind); place--)
            out[place] = out[place - 1];
        out[place] = kind;
    }
}

void info_render(struct writer *out, enum format format, const struct info_report *report,
                 bool full)
{
    struct info_view view = {.report = report, .full = full};
    info_find(&view);
    begin_page(out, PAGE_PLAIN, "corestack info", &report->process);
    (format == FORMAT_JSON ? print_info_json : print_info_text)(out, &view);
    end_page(out, PAGE_PLAIN);
    VEC_FREE(&view.findings);
    arena_free(&view.arena);
}
