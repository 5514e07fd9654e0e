#include "info/ledger.h"

#include <elf.h>

/* A JVM takes several times this from malloc before it runs any Java code. */
#define LEAST_MALLOC_OF_JVM (512 * KIB)

void ledger_claim(struct ledger *ledger, enum memory_kind kind, range_set *ranges)
{
    AUTO_VEC range_set taken = {0};
    range_set left = {0};
    ranges_normalize(ranges);
    ranges_subtract(&ledger->unclaimed, ranges, &left);
    ranges_subtract(&ledger->unclaimed, &left, &taken);
    ranges_unite(&taken, &ledger->account->ranges[kind]);
    VEC_FREE(&ledger->unclaimed);
    ledger->unclaimed = left;
    VEC_FREE(ranges);
}

struct range ledger_room_at(const struct ledger *ledger, uint64_t address)
{
    const struct range *unclaimed = ranges_find(&ledger->unclaimed, address);
    const struct range *writable = unclaimed ? ranges_find(&ledger->writable, address) : NULL;
    return (struct range){address, writable ? MIN(unclaimed->end, writable->end) : address};
}

uint64_t ledger_resident(const struct ledger *ledger, struct range range)
{
    const range_set *resident = &ledger->footprint->resident;
    uint64_t total = 0;
    for (size_t i = VEC_COUNT_UP_TO(resident, end, range.start);
         range.start < range.end && i < resident->count && resident->items[i].start < range.end;
         i++)
        total +=
            MIN(range.end, resident->items[i].end) - MAX(range.start, resident->items[i].start);
    return total;
}

static uint64_t resident_in(const struct ledger *ledger, const range_set *ranges)
{
    uint64_t total = 0;
    VEC_EACH (range, ranges)
        total += ledger_resident(ledger, *range);
    return total;
}

static bool maps_file(const struct mapping *mapping)
{
    return names_file(mapping->path) && !starts_with(mapping->path, "/anon_hugepage");
}

static void claim_files(struct ledger *ledger)
{
    const struct target *target = ledger->target;
    range_set files = {0};
    VEC_EACH (module, &target->modules)
        ranges_add(&files, module->start, align_up(module->end, target->page_size));
    ledger_claim(ledger, MEMORY_FILES, &files);
    ledger->account->modules = resident_in(ledger, &ledger->account->ranges[MEMORY_FILES]);
    VEC_EACH (mapping, &target->mappings)
        if (maps_file(mapping))
            ranges_add(&files, mapping->start, mapping->end);
    ledger_claim(ledger, MEMORY_FILES, &files);
}

static void add_stack(const struct ledger *ledger, uint64_t start, const address_list *metadata,
                      range_set *out)
{
    const struct mapping *mapping = mappings_find(&ledger->target->mappings, start);
    struct range stack = ledger_room_at(ledger, start);
    stack.end = MIN(MIN(stack.end, start + USUAL_STACK_SIZE), mapping ? mapping->end : start);
    if (!addresses_meet(metadata, stack))
        ranges_add(out, stack.start, stack.end);
}

/* The JVM lists only its Java threads. The others, and the stacks that glibc keeps of ended ones,
 * lie above a guard of one page. A running process shows no stack pointers. */
static void claim_other_stacks(struct ledger *ledger, const address_list *metadata)
{
    const struct target *target = ledger->target;
    range_set stacks = {0};
    const struct mapping *first = mappings_find(&target->mappings, target_auxv(target, AT_RANDOM));
    if (first)
        ranges_add(&stacks, first->start, first->end);
    VEC_EACH (guard, &target->mappings)
        if (!guard->readable && !guard->path &&
            guard->end - guard->start <= MAX(target->page_size, 8 * KIB))
            add_stack(ledger, guard->end, metadata, &stacks);
    ledger_claim(ledger, MEMORY_STACKS, &stacks);
    VEC_EACH (thread, &target->threads) {
        const uint64_t sp = thread->registers.values[target->arch->sp];
        const struct range *piece = ranges_find(&ledger->unclaimed, sp);
        const struct mapping *mapping = mappings_find(&target->mappings, sp);
        if (piece && mapping && sp - MAX(piece->start, mapping->start) < USUAL_STACK_SIZE)
            add_stack(ledger, MAX(piece->start, mapping->start), metadata, &stacks);
    }
    ledger_claim(ledger, MEMORY_STACKS, &stacks);
}

static const char *find_other_allocator(const struct target *target)
{
    static const char *const ALLOCATORS[][2] = {
        {"libjemalloc", "jemalloc"},         {"libtcmalloc", "tcmalloc"},
        {"libmimalloc", "mimalloc"},         {"libsnmalloc", "snmalloc"},
        {"libtbbmalloc", "TBB's allocator"}, {"ld-musl", "musl's allocator"}};
    for (size_t i = 0; i < ARRAY_SIZE(ALLOCATORS); i++)
        VEC_EACH (module, &target->modules)
            if (starts_with(lbasename(module->path), ALLOCATORS[i][0]))
                return ALLOCATORS[i][1];
    return NULL;
}

/* Until it had generations, ZGC mapped its heap three times, and RSS counts each view. */
static uint64_t find_repeated(const struct ledger *ledger)
{
    AUTO_VEC range_set offsets = {0}, pages = {0};
    uint64_t mapped = 0;
    VEC_EACH (mapping, &ledger->target->mappings) {
        pages.count = 0;
        if (is_java_heap_file(mapping->path))
            ranges_within(&ledger->footprint->resident,
                          (struct range){mapping->start, mapping->end}, &pages);
        const uint64_t to_offset = mapping->offset - mapping->start;
        VEC_EACH (range, &pages)
            ranges_add(&offsets, range->start + to_offset, range->end + to_offset);
        mapped += ranges_total(&pages);
    }
    ranges_normalize(&offsets);
    return mapped - ranges_total(&offsets);
}

static void move(struct memory_account *account, enum memory_kind from, enum memory_kind to,
                 uint64_t bytes)
{
    bytes = MIN(bytes, account->resident[from]);
    account->resident[from] -= bytes;
    account->resident[to] += bytes;
}

static void add_up(const struct ledger *ledger, const struct info_report *report)
{
    struct memory_account *account = ledger->account;
    for (enum memory_kind kind = 0; kind < MEMORY_KINDS; kind++)
        account->resident[kind] = resident_in(ledger, &account->ranges[kind]);
    const uint64_t repeated = MIN(find_repeated(ledger), account->resident[MEMORY_JAVA_HEAP]);
    account->resident[MEMORY_JAVA_HEAP] -= repeated;
    account->repeated = account->is_recorded ? repeated : 0;
    move(account, MEMORY_MALLOC, MEMORY_MALLOC_FREE, account->malloc.free);

    /* An allocator that a library loads for itself does not replace malloc. */
    if ((account->allocator || report->jvm.present) &&
        account->resident[MEMORY_MALLOC] < LEAST_MALLOC_OF_JVM) {
        move(account, MEMORY_MALLOC, MEMORY_OTHER, UINT64_MAX);
        move(account, MEMORY_MALLOC_FREE, MEMORY_OTHER, UINT64_MAX);
        account->unknown[MEMORY_MALLOC] = account->unknown[MEMORY_MALLOC_FREE] = true;
    }
    /* The JDK takes a direct buffer from malloc and fills it with zeros, so all of it is there. */
    if (!account->unknown[MEMORY_MALLOC])
        account->resident[MEMORY_MALLOC] += MIN(ledger->zeros_in_use, report->direct_bytes.value);
    move(account, account->unknown[MEMORY_MALLOC] ? MEMORY_OTHER : MEMORY_MALLOC, MEMORY_DIRECT,
         report->direct_bytes.value);
    account->unknown[MEMORY_DIRECT] = report->jvm.present && !report->direct_bytes.known;
    if (!account->is_recorded) {
        account->unknown[MEMORY_FILES] = true;
        account->resident[MEMORY_FILES] = account->modules = 0;
    }
    for (enum memory_kind kind = 0; kind < MEMORY_KINDS; kind++)
        account->total += account->resident[kind];
}

void ledger_open(struct ledger *ledger, struct jvm *jvm)
{
    const struct target *target = ledger->target;
    VEC_EACH (mapping, &target->mappings) {
        ranges_add(&ledger->unclaimed, mapping->start, mapping->end);
        if (mapping->writable && !maps_file(mapping))
            ranges_add(&ledger->writable, mapping->start, mapping->end);
    }
    ledger->account->allocator = find_other_allocator(target);
    if (jvm)
        claim_jvm_ranges(ledger, jvm);
    claim_files(ledger);
    claim_malloc_heaps(ledger);
}

void ledger_claim_rest(struct ledger *ledger, struct jvm *jvm, const java_class_list *classes)
{
    AUTO_VEC address_list metadata = jvm ? find_metadata(jvm, classes) : (address_list){0};
    claim_malloc(ledger, &metadata);
    claim_other_stacks(ledger, &metadata);
    if (jvm)
        claim_jvm_tables(ledger, jvm, &metadata);
    ledger->account->ranges[MEMORY_OTHER] = ledger->unclaimed;
}

void ledger_close(struct ledger *ledger, const struct info_report *report)
{
    sum_up_malloc(ledger);
    add_up(ledger, report);
    VEC_FREE(&ledger->writable);
}
