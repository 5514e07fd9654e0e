#include "capture/small/budget.h"

#include "capture/write/make_sidecar.h"
#include "live/live_process.h"
#include "proc/quota.h"
#include "proc/text.h"

#include <fcntl.h>

/* Its registers and the top of its stack, in the cache and in the core. */
#define MEMORY_PER_THREAD (48 * KIB)

enum {
    /* A pack makes up to this many copies of a byte that was read: among the notes, in the file's
     * image, and compressed. A --stacks core is written as it is made. */
    COPIES = 3,
    /* And it lists each run of such bytes twice. */
    COST_OF_A_READ = 2 * sizeof(struct range),
    /* The recorder has a bit for each byte of a page. */
    BYTES_PER_RECORDED_BYTE = 8,
    /* A look costs about as much as a thousand reads from the cache. */
    READS_PER_LOOK = 8192,
    READS_PER_SAMPLE = READS_PER_LOOK / 128,
};

#define CACHE_GROWTH_PER_LOOK MIB

static uint64_t own_resident_size(void)
{
    AUTO_FREE char *status = proc_text_read(AT_FDCWD, "/proc/self/status");
    return (proc_text_number(status, "RssAnon:", 10) + proc_text_number(status, "VmSwap:", 10)) *
           KIB;
}

/* The first is too much if bytes are read again and again, the second if few of a page are. */
static uint64_t for_core(const struct budget *budget)
{
    const uint64_t extent = pages_extent(process_pages(budget->target));
    return MIN(budget->cost_of_reads, budget->for_pack ? COPIES * extent : budget->cached / 2);
}

/* What the cache can pack, the recorder can too. */
static uint64_t for_record(const struct budget *budget)
{
    const uint64_t extent = pages_extent(process_pages(budget->target));
    return MIN(extent / BYTES_PER_RECORDED_BYTE, budget->cached / 2);
}

static bool look(struct budget *budget, struct error *error)
{
    const uint64_t grown = MAX(own_resident_size(), budget->resident) - budget->resident;
    budget->cached = pages_size(process_pages(budget->target));
    budget->for_core = budget->committed ? budget->for_core : for_core(budget) + for_record(budget);
    budget->needed = MAX(budget->needed, grown + budget->for_core + budget->promised);
    return proc_memory_suffices(budget->headroom, budget->needed, error);
}

bool budget_open(struct budget *budget, const struct target *target, bool for_pack,
                 struct error *error)
{
    *budget = (struct budget){
        .target = target,
        .for_pack = for_pack,
        .headroom = proc_own_limits().memory,
        .resident = own_resident_size(),
        .promised = 2 * sidecar_guess_size(target) + target->threads.count * MEMORY_PER_THREAD,
    };
    /* The other half is for the stacks, in the pause. */
    pages_allow(process_pages(target), MIN(budget->headroom, MAX_CACHE_SIZE / 2));
    return look(budget, error);
}

static size_t read_within_budget(void *source, uint64_t address, void *out, size_t size)
{
    struct budget *budget = source;
    if (budget->spent)
        return 0;
    const struct pages *pages = process_pages(budget->target);
    const uint64_t before = pages_extent(pages);
    const size_t got = budget->source.read(budget->source.source, address, out, size);
    const uint64_t cached = pages_size(pages);
    budget->cost_of_reads += COST_OF_A_READ + COPIES * got;
    /* A stack goes into the core whole, however little of it is read. */
    if (pages_extent(pages) > before && mappings_have_stack_at(&budget->target->mappings, address))
        budget->cost_of_reads += COPIES * (pages_extent(pages) - before);
    struct error unused;
    if (++budget->reads % READS_PER_LOOK == 0 || cached > budget->cached + CACHE_GROWTH_PER_LOOK)
        budget->spent = !look(budget, &unused);
    return got;
}

/* After the rehearsal no more is set aside for the core, and the cache has a limit of its own. So
 * the reads of the pause, whose time counts, are only sampled. */
static size_t read_committed(void *source, uint64_t address, void *out, size_t size)
{
    struct budget *budget = source;
    if (budget->spent || (budget->reads + 1) % READS_PER_SAMPLE == 0)
        return read_within_budget(source, address, out, size);
    budget->reads++;
    return budget->source.read(budget->source.source, address, out, size);
}

struct memory budget_meter(struct budget *budget, struct memory source)
{
    budget->source = source;
    return (struct memory){budget->committed ? read_committed : read_within_budget, budget,
                           source.word_size};
}

bool budget_check(struct budget *budget, uint64_t more, struct error *error)
{
    budget->promised += more;
    budget->needed += more;
    return look(budget, error);
}

/* The pause and the recording repeat the rehearsal only roughly, and losing their reads is worse
 * than a refusal. So they get some slack: half the reserve, and the recorder's share,
 * which is about to be counted as growth. */
uint64_t budget_commit(struct budget *budget)
{
    const uint64_t for_threads = budget->target->threads.count * MEMORY_PER_THREAD;
    const uint64_t left = budget->headroom - MEMORY_RESERVE - (budget->needed - for_threads);
    budget->promised -= for_threads;
    budget->needed = 0;
    budget->headroom += MEMORY_RESERVE / 2;
    budget->for_core -= for_record(budget);
    budget->committed = true;
    return budget->for_pack ? left / (1 + COPIES) : left / 2;
}
