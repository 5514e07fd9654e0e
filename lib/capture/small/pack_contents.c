#include "capture/small/pack_contents.h"

#include "capture/small/audit.h"
#include "render/render.h"
#include "stacks/stacks.h"

#include <libdeflate.h>

/* The search usually takes one walk. These limit it to some seconds, but for a huge report. */
enum { MIN_WALKS = 64, MAX_WALKS = 4096, MAX_FRAMES_WALKED = 1 << 22 };
enum { IN_MEMORY = -1 };

struct suspect {
    int64_t thread;     /* Its index, or IN_MEMORY. */
    struct range place; /* Of a register, `start` is its index. */
    bool withheld;
};

struct fingerprint {
    uint64_t size;
    uint32_t checksum;
};

struct search {
    struct unwinder shared; /* Serves every walk, so that symbols and lines are loaded once. */
    struct unwinder *native;
    struct arena names; /* It outlives the walks, as the unwinder's cache needs. */

    const struct target *target;
    const struct vm_tables *tables;
    struct pack_contents *packed;
    VEC(struct suspect) suspects; /* Those in memory are in order. */
    struct fingerprint expected;
    size_t walks_left;
};

static void step_shared(void *self, const struct registers *frame, bool interrupted,
                        struct unwind_step *out)
{
    const struct unwinder *native = ((struct search *)self)->native;
    native->step(native->self, frame, interrupted, out);
}

static void describe_shared(void *self, uint64_t pc, bool interrupted, bool with_lines,
                            struct arena *arena, frame_list *frames)
{
    struct search *search = self;
    (void)arena;
    search->native->describe(search->native->self, pc, interrupted, with_lines, &search->names,
                             frames);
}

static const char *name_type_shared(void *self, const char *mangled, struct arena *arena)
{
    const struct unwinder *native = ((struct search *)self)->native;
    return native->name_type(native->self, mangled, arena);
}

static void list_no_modules(void *self, struct arena *arena, module_summary_list *out)
{
    (void)self, (void)arena, (void)out;
}

static ssize_t add_to_fingerprint(void *cookie, const char *bytes, size_t size)
{
    struct fingerprint *fingerprint = cookie;
    fingerprint->size += size;
    fingerprint->checksum = libdeflate_crc32(fingerprint->checksum, bytes, size);
    return (ssize_t)size;
}

/* The other formats say nothing that these do not. */
static struct fingerprint fingerprint_of(const struct report *report)
{
    static const enum format FORMATS[] = {FORMAT_TEXT, FORMAT_JSON, FORMAT_JSTACK};
    struct fingerprint fingerprint = {0};
    FILE *file =
        fopencookie(&fingerprint, "w", (cookie_io_functions_t){.write = add_to_fingerprint});
    if (!file)
        xmalloc_failed(BUFSIZ);
    for (size_t i = 0; i < ARRAY_SIZE(FORMATS); i++) {
        const struct render_options options = {.format = FORMATS[i]};
        struct renderer *renderer = render_open(file, &options);
        render_report(renderer, report);
        render_close(renderer);
    }
    fclose(file);
    return fingerprint;
}

/* Makes the view withhold the suspects that are marked so. */
static void apply(struct search *search)
{
    const struct target *target = search->target;
    struct pack_contents *packed = search->packed;
    AUTO_FREE uint64_t *registers = xcalloc(target->threads.count + 1, sizeof *registers);
    packed->withheld.count = 0;
    VEC_EACH (suspect, &search->suspects) {
        if (suspect->withheld && suspect->thread == IN_MEMORY)
            ranges_add(&packed->withheld, suspect->place.start, suspect->place.end);
        else if (suspect->withheld)
            registers[suspect->thread] |= UINT64_C(1) << suspect->place.start;
    }
    arena_free(&packed->arena);
    for (size_t i = 0; i < target->threads.count; i++)
        packed->view.threads.items[i] = thread_withholding(target->arch, target->threads.items[i],
                                                           registers[i], &packed->arena);
}

static bool report_is_unchanged(struct search *search)
{
    apply(search);
    struct report report = {0};
    stacks_analyse(&search->packed->view, search->tables, &search->shared, &report);
    const struct fingerprint found = fingerprint_of(&report);
    report_free(&report);
    return found.size == search->expected.size && found.checksum == search->expected.checksum;
}

static void mark(struct search *search, size_t first, size_t end, bool withheld)
{
    for (size_t i = first; i < end; i++)
        search->suspects.items[i].withheld = withheld;
}

/* Withholds those of the suspects that the report can do without, and says whether that was all.
 * `some_needed` spares the first trial. When time is up, secrecy comes before the report. */
static bool withhold_unneeded(struct search *search, size_t first, size_t end, bool some_needed)
{
    mark(search, first, end, true);
    if (!search->walks_left) {
        search->packed->is_short = true;
        return true;
    }
    if (!some_needed) {
        search->walks_left--;
        if (report_is_unchanged(search))
            return true;
    }
    mark(search, first, end, false);
    if (end - first > 1) {
        const size_t middle = first + (end - first) / 2;
        withhold_unneeded(search, middle, end, withhold_unneeded(search, first, middle, false));
    }
    return false;
}

static void list_suspects(struct search *search, const struct audit_result *audit)
{
    const uint64_t word = search->target->arch->word_size;
    for (size_t i = 0; i < audit->registers.count; i++)
        for (uint64_t rest = audit->registers.items[i]; rest; rest &= rest - 1)
            VEC_PUSH(&search->suspects,
                     (struct suspect){(int64_t)i, .place.start = (uint64_t)__builtin_ctzll(rest)});
    VEC_EACH (range, &audit->doubtful)
        for (uint64_t at = range->start, size; at < range->end; at += size) {
            size = MIN(range->end - at, word - at % word);
            VEC_PUSH(&search->suspects, (struct suspect){IN_MEMORY, .place = {at, at + size}});
        }
}

static size_t affordable_walks(const struct report *report)
{
    size_t frames = 1;
    VEC_EACH (thread, &report->threads)
        frames += 1 + (*thread)->frame_count;
    return MAX(MIN_WALKS, MIN(MAX_WALKS, MAX_FRAMES_WALKED / frames));
}

static void record(struct search *search)
{
    struct pack_contents *packed = search->packed;
    struct audit *audit = audit_begin(search->target, &packed->view);
    struct report report = {0};
    stacks_analyse(&packed->view, search->tables, &search->shared, &report);
    packed->view.named_mapping = packed->view.voucher->named_mapping;
    packed->quotes_crash = report.crash.message && report.crash.cause != CAUSE_CXX_EXCEPTION;
    struct audit_result result = audit_finish(audit, &report);
    search->expected = fingerprint_of(&report);
    search->walks_left = affordable_walks(&report);
    report_free(&report);

    packed->kept = result.read;
    packed->withholding =
        (struct withholding){search->target->memory, &packed->withheld, &packed->kept};
    packed->view.memory = withholding_memory(&packed->withholding);
    packed->view.voucher = NULL;
    list_suspects(search, &result);
    VEC_FREE(&result.doubtful);
    VEC_FREE(&result.registers);
}

void pack_contents_find(const struct target *target, const struct vm_tables *tables,
                        const struct native_options *native, struct pack_contents *out)
{
    *out = (struct pack_contents){.view = *target};
    out->view.threads = (thread_list){0};
    VEC_EACH (thread, &target->threads)
        VEC_PUSH(&out->view.threads, *thread);
    struct search search = {
        .shared = {step_shared, describe_shared, list_no_modules, name_type_shared, &search},
        .native = native_open(&out->view, native),
        .target = target,
        .tables = tables,
        .packed = out};
    record(&search);
    if (search.suspects.count)
        withhold_unneeded(&search, 0, search.suspects.count, false);
    if (out->is_short)
        out->is_short = !report_is_unchanged(&search);
    apply(&search);
    /* The core also takes the headers that identify the modules, which no walk reads. */
    out->withholding.kept = NULL;
    native_close(search.native);
    arena_free(&search.names);
    VEC_FREE(&search.suspects);
}

void pack_contents_free(struct pack_contents *packed)
{
    VEC_FREE(&packed->view.threads);
    VEC_FREE(&packed->kept);
    VEC_FREE(&packed->withheld);
    arena_free(&packed->arena);
}
