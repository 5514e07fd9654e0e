/* Finds the memory that the JVM maps for itself. */
#include "info/ledger.h"

/* How far from a class or a constant pool the metaspace is taken to reach. It grows by 2 MiB or
 * more at a time, and they lie in it every few KiB. */
#define METADATA_REACH MIB

/* In JDK 11 nothing points at the start of ZGC's mark stacks, which have a fixed address. */
#define ZGC_FIXED_ALIGNMENT (1024 * GIB)

/* The search from the CollectedHeap through the objects that it points at. */
enum { ROOT_SIZE = 16384, OBJECT_SIZE = 512, MAX_DEPTH = 2, MAX_OBJECTS = 1 << 14 };

void claim_jvm_ranges(struct ledger *ledger, struct jvm *jvm)
{
    range_set ranges = {0};
    ranges_add(&ranges, jvm->heap->gc.reserved.start, jvm->heap->gc.reserved.end);
    VEC_EACH (mapping, &ledger->target->mappings)
        if (is_java_heap_file(mapping->path))
            ranges_add(&ranges, mapping->start, mapping->end);
    ledger_claim(ledger, MEMORY_JAVA_HEAP, &ranges);

    for (size_t i = 0; i < jvm->code.heap_count; i++) {
        const struct code_heap *heap = &jvm->code.heaps[i];
        const uint64_t segments = (heap->memory.end - heap->memory.start) >> heap->shift;
        ranges_add(&ranges, heap->memory.start, heap->memory.end);
        ranges_add(&ranges, heap->map, align_up(heap->map + segments, ledger->target->page_size));
    }
    ledger_claim(ledger, MEMORY_CODE_CACHE, &ranges);

    VEC_EACH (thread, &jvm->threads)
        ranges_add(&ranges, thread->stack.start, thread->stack.end);
    ledger_claim(ledger, MEMORY_STACKS, &ranges);
}

address_list find_metadata(struct jvm *jvm, const java_class_list *classes)
{
    address_list found = {0};
    VEC_EACH (class, classes) {
        VEC_PUSH(&found, class->klass);
        const uint64_t pool = *class->name == '[' ? 0 : vm_get(&jvm->vm, KLASS_POOL, class->klass);
        if (pool)
            VEC_PUSH(&found, pool);
    }
    sort_by_key(found.items, found.count, sizeof *found.items, 0);
    return found;
}

struct pending_object {
    uint64_t address;
    unsigned depth;
};

struct table_search {
    struct ledger *ledger;
    const address_list *metadata;
    uint64_t largest; /* No table is larger. */
    VEC(struct pending_object) queue;
    struct addrmap seen;
    range_set bounded; /* Reservations of which both ends were found. */
    range_set open;    /* Those of which only the start was, and a size after it. */
    range_set bare;    /* Those of which nothing but the start was. */
};

static void add_object(struct table_search *search, uint64_t address, unsigned depth)
{
    if (!address || search->queue.count == MAX_OBJECTS || addrmap_find(&search->seen, address))
        return;
    addrmap_add(&search->seen, address, 0);
    VEC_PUSH(&search->queue, (struct pending_object){address, depth});
}

/* `words` begin with the address of a page. A VirtualSpace and a PSVirtualSpace have their two
 * ends there, and then the start again; a G1PageBasedVirtualSpace has the size of its pages in the
 * fourth. The blocks of other allocators begin at a page too, so with one nothing less will do. */
static void note_table(struct table_search *search, struct span words)
{
    const struct ledger *ledger = search->ledger;
    const uint64_t word = ledger->target->arch->word_size, page = ledger->target->page_size;
    const struct range ends = {span_uint(words, 0, word), span_uint(words, word, word)};
    const uint64_t fourth = span_uint(words, 3 * word, word);
    const bool has_end =
        ends.end > ends.start && ends.end - ends.start <= search->largest && ends.end % page == 0;
    const bool is_space = span_uint(words, 2 * word, word) == ends.start ||
                          (fourth >= page && fourth <= GIB && powerof2(fourth));
    if (ledger->account->allocator && !(has_end && is_space))
        return;
    /* In memory that is too large for a table, the word is stale, or the end of something else. */
    const struct range room = ledger_room_at(ledger, ends.start);
    const bool has_size = ends.end && ends.end <= search->largest && ends.end % page == 0;
    if (!has_end && room.start < room.end && room.end - room.start <= search->largest)
        VEC_PUSH(has_size ? &search->open : &search->bare, room);
    else if (has_end && !addresses_meet(search->metadata, ends))
        ranges_add(&search->bounded, ends.start, ends.end);
}

static void search_object(struct table_search *search, struct pending_object object)
{
    const struct ledger *ledger = search->ledger;
    const size_t word = ledger->target->arch->word_size;
    uint8_t bytes[ROOT_SIZE];
    /* The blocks that follow it are strangers, which may point at the end of anything. */
    const size_t size =
        malloc_block_size(ledger, object.address, object.depth ? OBJECT_SIZE : ROOT_SIZE);
    const struct span words = {
        bytes, ledger->bulk->read(ledger->bulk->source, object.address, bytes, size)};
    for (size_t at = 0; at + word <= words.size; at += word) {
        const uint64_t value = span_uint(words, at, word);
        if (!value || value % word)
            continue;
        const bool is_unclaimed = ranges_find(&ledger->unclaimed, value);
        if (is_unclaimed && value % ledger->target->page_size == 0)
            note_table(search, span_slice(words, at, words.size - at));
        else if (object.depth < MAX_DEPTH &&
                 ((is_unclaimed && ledger->account->allocator) ||
                  ranges_find(&ledger->account->ranges[MEMORY_MALLOC], value)))
            add_object(search, value, object.depth + 1);
    }
}

/* Few of the collectors' tables are exported, but each is a reservation of its own, which one of
 * the collector's objects points at. */
static void search_tables(struct table_search *search, struct vm *vm)
{
    static const enum vm_item POINTERS[] = {BARRIER_SET, PS_YOUNG, PS_OLD};
    static const enum vm_item STATICS[] = {PS_MARK_BITMAP, PS_SUMMARY};
    const uint64_t heap = vm_get(vm, COLLECTED_HEAP, 0);
    add_object(search, heap, 0);
    if (vm_has(vm, CMS_COLLECTOR))
        add_object(search, vm_get(vm, CMS_COLLECTOR, 0), 0);
    for (size_t i = 0; i < ARRAY_SIZE(POINTERS); i++)
        if (vm_has(vm, POINTERS[i]) && (POINTERS[i] == BARRIER_SET || vm_flag(vm, USE_PARALLEL, 1)))
            add_object(search, vm_get(vm, POINTERS[i], heap), 1);
    for (size_t i = 0; i < ARRAY_SIZE(STATICS); i++)
        add_object(search, vm_at(vm, STATICS[i], 0), 1);
    for (size_t i = 0; i < search->queue.count; i++)
        search_object(search, search->queue.items[i]);
}

void claim_jvm_tables(struct ledger *ledger, struct jvm *jvm, const address_list *metadata)
{
    struct vm *vm = &jvm->vm;
    struct table_search search = {.ledger = ledger,
                                  .metadata = metadata,
                                  .largest = vm_flag(vm, MAX_HEAP_SIZE, vm->word) / 16 + 32 * MIB};
    search_tables(&search, vm);
    VEC_EACH (mapping, &ledger->target->mappings)
        if (jvm->heap->gc.collector->colours_pointers && mapping->writable &&
            mapping->start % ZGC_FIXED_ALIGNMENT == 0)
            ranges_add(&search.bounded, mapping->start, mapping->end);
    ledger_claim(ledger, MEMORY_GC, &search.bounded);

    range_set metaspace = {0};
    VEC_EACH (address, metadata) {
        const struct range *piece = ranges_find(&ledger->unclaimed, *address);
        const uint64_t page = align_down(*address, ledger->target->page_size);
        if (piece)
            ranges_add(&metaspace, MAX(piece->start, page - MIN(page, METADATA_REACH)),
                       MIN(piece->end, page + METADATA_REACH));
    }
    ledger_claim(ledger, MEMORY_METASPACE, &metaspace);
    /* Half of a stale pointer and a float of 1.0 make the address of a page too. So a bare one
     * counts only where a mapping could begin. */
    VEC_EACH (room, &search.bare)
        if (ledger_room_at(ledger, room->start - 1).end < room->start)
            VEC_PUSH(&search.open, *room);
    ledger_claim(ledger, MEMORY_GC, &search.open);
    VEC_FREE(&search.bare);
    VEC_FREE(&search.queue);
    addrmap_free(&search.seen);
}
