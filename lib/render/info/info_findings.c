/* What stands out in a process's memory and limits, and what usually helps. */
#include "base/text.h"
#include "render/info/info_render.h"

/* A kind outside the Java heap stands out from this share and size on. A healthy server has a few
 * tens of MiB of each. */
enum { LARGE_PERCENT = 15, NEAR_PERCENT = 90, SWAP_PERCENT = 10, MANY_CLOSE_WAITS = 100 };
#define LARGE_SIZE (64 * MIB)
/* An application on a large framework has 100 to 200 MiB of classes. */
#define LARGE_METASPACE (256 * MIB)
#define LARGE_EMPTY_HEAP (256 * MIB)

#define SIZE(bytes) size_text(bytes).text
#define TEXT(...) arena_printf(&view->arena, __VA_ARGS__)

static bool reaches(uint64_t part, uint64_t whole, unsigned percent)
{
    return whole && (double)part >= (double)whole * percent / 100;
}

static void add(struct info_view *view, struct info_finding finding)
{
    VEC_PUSH(&view->findings, finding);
}

static void find_memory_limit(struct info_view *view)
{
    const struct info_report *report = view->report;
    const struct memory_account *account = &report->memory;
    const uint64_t *figures = report->figures.values, limit = figures[FIGURE_CGROUP_LIMIT];
    const uint64_t used = figures[FIGURE_CGROUP_USED];
    const uint64_t needed = used - MIN(used, figures[FIGURE_CGROUP_CACHE]);
    const uint64_t heap_max = report->jvm.vitals.heap.max;
    const uint64_t outside =
        account->total - account->resident[MEMORY_JAVA_HEAP] - account->resident[MEMORY_FILES];
    if (reaches(needed, limit, NEAR_PERCENT))
        add(view, (struct info_finding){
                      "memory-limit", "MEMORY LIMIT",
                      TEXT("the cgroup needs %s of its %s, not counting cached files. At the "
                           "limit, the kernel kills a process.",
                           SIZE(needed), SIZE(limit)),
                      "Raise the limit, or shrink the largest kinds below.", true});
    else if (limit && heap_max && heap_max + outside > limit)
        add(view, (struct info_finding){
                      "heap-exceeds-limit", "HEAP TOO LARGE",
                      TEXT("the Java heap may grow to %s. With the %s that is outside it now, "
                           "that is past the cgroup's limit of %s.",
                           SIZE(heap_max), SIZE(outside), SIZE(limit)),
                      "Lower -Xmx or -XX:MaxRAMPercentage, or raise the limit.", false});
}

static void find_near(struct info_view *view, struct info_finding finding, uint64_t used,
                      uint64_t limit, bool in_bytes)
{
    if (!reaches(used, limit, NEAR_PERCENT))
        return;
    finding.text = in_bytes ? TEXT("%s of %s %s.", SIZE(used), SIZE(limit), finding.text)
                            : TEXT("%" PRIu64 " of %" PRIu64 " %s.", used, limit, finding.text);
    add(view, finding);
}

static void find_other_limits(struct info_view *view)
{
    const struct info_report *report = view->report;
    const uint64_t *figures = report->figures.values;
    find_near(view,
              (struct info_finding){"descriptor-limit", "DESCRIPTOR LIMIT", "descriptors are open",
                                    "Close what the line Open below has most of, or raise "
                                    "`ulimit -n`.",
                                    true},
              figures[FIGURE_DESCRIPTORS], figures[FIGURE_DESCRIPTOR_LIMIT], false);
    find_near(view,
              (struct info_finding){"thread-limit", "THREAD LIMIT",
                                    "threads that the cgroup allows exist",
                                    "Bound the pool that grows, or raise pids.max.", true},
              figures[FIGURE_CGROUP_THREADS], figures[FIGURE_CGROUP_THREAD_LIMIT], false);
    find_near(view,
              (struct info_finding){"mapping-limit", "MAPPING LIMIT",
                                    "mappings that the kernel allows exist",
                                    "Raise vm.max_map_count.", true},
              report->mappings, figures[FIGURE_MAPPING_LIMIT], false);
    find_near(view,
              (struct info_finding){"address-space-limit", "ADDRESS SPACE LIMIT",
                                    "of address space is mapped", "Raise `ulimit -v`.", true},
              figures[FIGURE_ADDRESS_SPACE], figures[FIGURE_ADDRESS_SPACE_LIMIT], true);
    find_near(view,
              (struct info_finding){"metaspace-limit", "METASPACE LIMIT",
                                    "that the metaspace may have is resident",
                                    "Look for class loaders that leak, with `corestack heap`, or "
                                    "raise -XX:MaxMetaspaceSize.",
                                    true},
              report->memory.resident[MEMORY_METASPACE], report->metaspace_limit, true);
    find_near(view,
              (struct info_finding){"direct-buffer-limit", "DIRECT BUFFER LIMIT",
                                    "that direct buffers may have is taken",
                                    "Find who holds the DirectByteBuffers with `corestack heap`, "
                                    "or raise -XX:MaxDirectMemorySize.",
                                    true},
              report->direct_bytes.value, report->direct_limit.value, true);
    find_near(view,
              (struct info_finding){"code-cache-limit", "CODE CACHE LIMIT",
                                    "of the code cache is used. When it is full, the JVM stops "
                                    "compiling",
                                    "Raise -XX:ReservedCodeCacheSize.", false},
              report->code_used.value, report->code_limit, true);
}

/* The census cannot tell the chunks of direct buffers from the others, and counts a block whole
 * however little of it is resident. */
static bool has_telling_size(const struct info_report *report)
{
    const struct malloc_census *census = &report->memory.malloc;
    const uint64_t size = report->memory.resident[MEMORY_MALLOC];
    const uint64_t common = census->common_count * census->common_size;
    return reaches(common, size, LARGE_PERCENT) && common <= size + size / 10 &&
           (census->common_count / 2 >= report->direct_count.value ||
            common / 2 > report->memory.resident[MEMORY_DIRECT]);
}

static const char *malloc_remedy(const struct info_report *report)
{
    /* HotSpot's Chunk::size (arena.hpp) is just under 32 KiB. zlib's window is just over. */
    const uint64_t size = report->memory.malloc.common_size;
    if (!report->jvm.present)
        return "No core says who allocated a block; an allocation profiler does.";
    if (has_telling_size(report) && size >= 32 * KIB - 32 && size < 32 * KIB)
        return "Blocks of that size are most likely the JVM's own scratch memory, which it frees "
               "some seconds after its last use. Look again later; if they stay, see whether a "
               "compiler thread is busy.";
    return "Look for Inflaters, Deflaters and streams that are not closed, and for JNI libraries. "
           "No core says who allocated a block; an allocation profiler does.";
}

static const char *malloc_text(struct info_view *view)
{
    const struct info_report *report = view->report;
    const struct malloc_census *census = &report->memory.malloc;
    const uint64_t size = report->memory.resident[MEMORY_MALLOC];
    const uint64_t common = census->common_count * census->common_size;
    return TEXT("is allocated with malloc%s.%s%s",
                report->jvm.present ? ", by native libraries or the JVM itself" : "",
                has_telling_size(report)
                    ? TEXT(" %s of it is %" PRIu64 " %s of about %" PRIu64 " bytes.",
                           SIZE(MIN(common, size)), census->common_count,
                           census->common_count == 1 ? "block" : "blocks", census->common_size)
                    : "",
                report->netty_bytes.known
                    ? TEXT(" Netty has allocated %s for buffers.", SIZE(report->netty_bytes.value))
                    : "");
}

static struct info_finding describe_other(struct info_view *view)
{
    const struct memory_account *account = &view->report->memory;
    if (account->unknown[MEMORY_MALLOC] && account->allocator)
        return (struct info_finding){
            .title = "OTHER ALLOCATOR",
            .text = TEXT("is of no known kind. That includes all of malloc's memory, since the "
                         "process uses %s, which corestack does not look into.",
                         account->allocator),
            .remedy = "That allocator's own statistics or profiler can tell more."};
    return (struct info_finding){
        .title = "OTHER MEMORY",
        .text = TEXT("is anonymous memory of no known kind%s.",
                     account->allocator ? TEXT("; %s is loaded", account->allocator) : ""),
        .remedy = "Look for a library that calls mmap itself, or has an allocator of its own."};
}

/* The text continues a sentence that begins with the size. No title if there is nothing to say. */
static struct info_finding describe_kind(struct info_view *view, enum memory_kind kind)
{
    const struct info_report *report = view->report;
    switch (kind) {
    case MEMORY_METASPACE:
        return (struct info_finding){
            .title = "METASPACE",
            .text = TEXT("holds %" PRIu64 " classes.", report->classes.value),
            .remedy = "If their number keeps growing, see the loaders below, and find who holds "
                      "them with `corestack heap`. -XX:MaxMetaspaceSize sets a limit."};
    case MEMORY_STACKS:
        return (struct info_finding){
            .title = "STACKS",
            .text = TEXT("is the stacks of %" PRIu64 " threads.", report->threads),
            .remedy = "Use fewer threads; `corestack` without `info` shows what they do. A stack "
                      "keeps the pages of its deepest call."};
    case MEMORY_DIRECT:
        return (struct info_finding){
            .title = "DIRECT BUFFERS",
            .text = TEXT("is in %" PRIu64 " direct %s, which only a collection frees.",
                         report->direct_count.value,
                         report->direct_count.value == 1 ? "buffer" : "buffers"),
            .remedy = "Find who holds the DirectByteBuffers with `corestack heap`. "
                      "-XX:MaxDirectMemorySize sets a limit, and -Djdk.nio.maxCachedBufferSize "
                      "bounds those that each thread keeps for I/O."};
    case MEMORY_MALLOC:
        return (struct info_finding){
            .title = "NATIVE MEMORY", .text = malloc_text(view), .remedy = malloc_remedy(report)};
    case MEMORY_MALLOC_FREE:
        return (struct info_finding){
            .title = "FREED MEMORY",
            .text = TEXT("was freed, but malloc keeps it, in %" PRIu64 " %s. A trim could return "
                         "up to %s.",
                         report->memory.malloc.arenas,
                         report->memory.malloc.arenas == 1 ? "arena" : "arenas",
                         SIZE(report->memory.malloc.trimmable)),
            .remedy = report->jvm.present
                          ? "Run `jcmd PID System.trim_native_heap`, if the JDK has it. To prevent "
                            "it, set MALLOC_ARENA_MAX=2 or -XX:TrimNativeHeapInterval, or preload "
                            "jemalloc."
                          : "Call malloc_trim, set MALLOC_ARENA_MAX=2, or preload jemalloc."};
    case MEMORY_OTHER:
        return describe_other(view);
    default:
        return (struct info_finding){0};
    }
}

static void find_empty_heap(struct info_view *view)
{
    const struct memory_account *account = &view->report->memory;
    const struct heap_use *heap = &view->report->jvm.vitals.heap;
    const uint64_t resident = account->resident[MEMORY_JAVA_HEAP];
    const uint64_t empty = resident - MIN(resident, heap->used);
    if (heap->known && empty >= LARGE_EMPTY_HEAP && empty > account->total / 2)
        add(view, (struct info_finding){
                      "java-heap", "EMPTY HEAP",
                      TEXT("%s of the Java heap is resident, and %s of it holds objects now. The "
                           "JVM keeps the pages that it has used once.",
                           SIZE(resident), SIZE(heap->used)),
                      "If the process should be smaller, lower -Xmx and -Xms.", false});
}

static void find_large_kinds(struct info_view *view)
{
    const struct memory_account *account = &view->report->memory;
    enum memory_kind order[MEMORY_KINDS];
    memory_kinds_by_size(account, order);
    for (size_t i = 0; i < MEMORY_KINDS; i++) {
        const uint64_t size = account->resident[order[i]];
        if (order[i] == MEMORY_JAVA_HEAP)
            find_empty_heap(view);
        if (size < (order[i] == MEMORY_METASPACE ? LARGE_METASPACE : LARGE_SIZE) ||
            !reaches(size, account->total, LARGE_PERCENT))
            continue;
        struct info_finding finding = describe_kind(view, order[i]);
        if (!finding.title)
            continue;
        finding.kind = memory_kind_names(order[i]).json;
        finding.text = TEXT("%s (%.0f%%) %s", SIZE(size),
                            100.0 * (double)size / (double)account->total, finding.text);
        add(view, finding);
    }
}

void info_find(struct info_view *view)
{
    const uint64_t *figures = view->report->figures.values;
    find_memory_limit(view);
    find_other_limits(view);
    find_large_kinds(view);
    if (reaches(figures[FIGURE_SWAP], view->report->memory.total, SWAP_PERCENT))
        add(view, (struct info_finding){
                      "swap", "SWAP",
                      TEXT("%s more is swapped out, and is in none of the kinds below.",
                           SIZE(figures[FIGURE_SWAP])),
                      "Give the process more memory: a collection that meets swapped pages pauses "
                      "for long.",
                      false});
    if (figures[FIGURE_TCP_CLOSE_WAIT] >= MANY_CLOSE_WAITS)
        add(view, (struct info_finding){
                      "close-wait", "UNCLOSED SOCKETS",
                      TEXT("the peers have closed %" PRIu64 " TCP connections that this process "
                           "keeps open (CLOSE_WAIT).",
                           figures[FIGURE_TCP_CLOSE_WAIT]),
                      "Close each response and connection, also after an error.", false});
}
