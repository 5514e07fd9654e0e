/* Finds virtual threads in the containers in which the JDK tracks them, with no heap walk.
 *
 * There can be millions, which a hash table has in no order. So objects are not read when they are
 * found, but in batches, in the order of their addresses. */
#include "stacks/thread_reader.h"

#include "hotspot/vm/symbol.h"
#include "stacks/activity.h"

#define CONTAINERS "jdk/internal/vm/ThreadContainers"

enum { MAX_VIRTUAL_THREADS = 1 << 22, MAX_CLASSES = 1 << 17, MAX_SCOPE_DEPTH = 1024 };
/* Table slots and entries in all; enough for some millions of threads. */
enum { MAX_STEPS = 1 << 25, MAX_FAULTS = 1 << 16, MAX_BIN_LENGTH = 256 };

/* What each thread adds to the JVM's allowance of effort: enough for about 100 frames. */
enum { EFFORT_PER_THREAD = 2048 };

/* An address that is still to be read, and the slot that holds it. */
struct reference {
    uint64_t address, slot;
};

typedef VEC(struct reference) reference_list;

struct search {
    struct thread_reader *reader;
    void (*add)(void *context, uint64_t object);
    void *context;
    struct trail *trail;       /* NULL while the containers themselves are listed. */
    enum socket_action action; /* Of the pollers whose maps are read, if they are. */
    address_list tables;
    reference_list nodes, keys;
    struct addrmap seen_tables;
    struct addrmap mounted; /* The ids of the threads that the report has already. */
    uint64_t listed, steps, faults;
};

static enum lead_kind slots_kind(const struct search *search)
{
    return search->action ? LEAD_POLLER_SLOTS : LEAD_SLOTS;
}

static enum lead_kind node_kind(const struct search *search)
{
    return search->action ? LEAD_POLLER_NODE : LEAD_NODE;
}

static bool take_step(struct search *search)
{
    if (++search->steps > MAX_STEPS || search->listed == MAX_VIRTUAL_THREADS)
        search->faults = MAX_FAULTS;
    else if (search->trail && search->trail->followed) /* Old leads may lead anywhere by now. */
        search->faults = 0;
    return search->faults < MAX_FAULTS;
}

/* A field that the object's class lacks is null, but one that leads nowhere is damage. */
static uint64_t load(struct search *search, uint64_t slot)
{
    uint64_t object = 0;
    search->faults += slot && !oop_load(search->reader->heap, slot, &object);
    return object;
}

static uint64_t follow(struct search *search, uint64_t object, enum java_field field)
{
    return load(search, field_address(search->reader->heap, object, field));
}

/* Nodes and keys are loaded in two halves. */
static void queue(struct search *search, enum lead_kind kind, uint64_t slot)
{
    struct reference reference = {.slot = slot};
    search->faults += slot && !oop_peek(search->reader->heap, slot, &reference.address);
    if (reference.address && !trail_has_lead(search->trail, kind, reference.address))
        VEC_PUSH(kind == LEAD_THREAD ? &search->keys : &search->nodes, reference);
}

static uint64_t arrive(struct search *search, enum lead_kind kind, struct reference reference)
{
    trail_step(search->trail, kind, reference.address);
    const uint64_t object = oop_follow(search->reader->heap, reference.slot, reference.address);
    search->faults += !object;
    return object;
}

static reference_list take_batch(reference_list *queued)
{
    reference_list batch = *queued;
    *queued = (reference_list){0};
    VEC_SORT_BY(&batch, address);
    return batch;
}

static void read_slots(struct search *search, uint64_t first, uint64_t count)
{
    trail_step(search->trail, slots_kind(search), first);
    for (uint64_t i = 0; i < count && take_step(search); i++)
        queue(search, node_kind(search), first + i * oop_size(search->reader->heap));
}

static void read_table(struct search *search, uint64_t table)
{
    struct java_heap *heap = search->reader->heap;
    struct java_array array;
    trail_step(search->trail, slots_kind(search), 0);
    if (addrmap_find(&search->seen_tables, table) || !oop_array(heap, table, &array))
        return;
    addrmap_add(&search->seen_tables, table, 0);
    /* A young pause borrows a long array's length to count how far it has got. */
    search->faults += __builtin_popcountll(array.length) != 1;
    if (trail_meet_table(search->trail, array.data, array.length))
        return;
    for (uint64_t i = 0; i < array.length && search->faults < MAX_FAULTS; i += SLOTS_PER_LEAD)
        read_slots(search, array.data + i * oop_size(heap), MIN(array.length - i, SLOTS_PER_LEAD));
}

static void read_descriptor(struct search *search, uint64_t node)
{
    struct thread_reader *reader = search->reader;
    struct report_thread *thread = thread_of_object(reader, follow(search, node, JF_NODE_VALUE));
    uint64_t fd;
    if (field_uint(reader->heap, follow(search, node, JF_NODE_KEY), JF_POLLED_FD, 4, &fd) &&
        thread && thread->java.is_virtual && !thread->java.carrier)
        activity_set_socket(reader->vm->target, reader->report, thread, search->action,
                            (int32_t)fd);
}

static void read_node(struct search *search, struct reference reference)
{
    struct java_heap *heap = search->reader->heap;
    const uint64_t node = arrive(search, node_kind(search), reference);
    const uint64_t first_of_tree = field_address(heap, node, JF_TREE_FIRST);
    if (!first_of_tree && search->action)
        read_descriptor(search, node);
    else if (!first_of_tree)
        queue(search, LEAD_THREAD, field_address(heap, node, JF_NODE_KEY));
    queue(search, node_kind(search), first_of_tree ?: field_address(heap, node, JF_NODE_NEXT));
}

/* Returns the keys of all that is queued. */
static reference_list find_keys(struct search *search)
{
    VEC_EACH (table, &search->tables)
        read_table(search, *table);
    search->tables.count = 0;
    for (unsigned depth = 0; search->nodes.count && depth <= MAX_BIN_LENGTH; depth++) {
        AUTO_VEC reference_list nodes = take_batch(&search->nodes);
        for (size_t i = 0; i < nodes.count && take_step(search); i++)
            read_node(search, nodes.items[i]);
    }
    search->faults += search->nodes.count;
    VEC_FREE(&search->nodes);
    return take_batch(&search->keys);
}

static void queue_table(struct search *search, uint64_t table)
{
    if (table)
        VEC_PUSH(&search->tables, table);
}

/* A ConcurrentHashMap. While it grows, some of its keys are in a second table. */
static void queue_map(struct search *search, uint64_t map)
{
    queue_table(search, follow(search, map, JF_MAP_TABLE));
    queue_table(search, follow(search, map, JF_MAP_NEXT_TABLE));
}

static void queue_set(struct search *search, uint64_t set)
{
    queue_map(search, follow(search, set, JF_SET_MAP));
}

static void visit_container(struct search *search, uint64_t reference)
{
    /* A container that nothing refers to any more may be gone, which is no damage. */
    const uint64_t container = field_object(search->reader->heap, reference, JF_REFERENT);
    queue_set(search, follow(search, container, JF_EXECUTOR_THREADS));
    queue_set(search, follow(search, container, JF_SHARED_THREADS));
}

/* The subtasks of structured concurrency are known only to the thread that forked them. */
static void visit_scopes(struct search *search, uint64_t thread)
{
    uint64_t scope = follow(search, thread, JF_THREAD_SCOPES);
    for (unsigned depth = 0; scope && depth < MAX_SCOPE_DEPTH && take_step(search); depth++) {
        const uint64_t flock = follow(search, scope, JF_SCOPE_FLOCK);
        queue_set(search, follow(search, flock, JF_FLOCK_THREADS));
        scope = follow(search, scope, JF_SCOPE_PREVIOUS);
    }
}

static void visit_thread(struct search *search, struct reference reference)
{
    struct thread_reader *reader = search->reader;
    const uint64_t object = arrive(search, LEAD_THREAD, reference);
    uint64_t id;
    if (!field_address(reader->heap, object, JF_VTHREAD_STATE) ||
        !field_uint(reader->heap, object, JF_THREAD_ID, 8, &id) ||
        vthread_own_state(reader, object) == JAVA_TERMINATED)
        return;
    if (addrmap_find(&search->mounted, id)) {
        trail_step_again(search->trail); /* It will not stay mounted. */
        return;
    }
    reader->vm->effort_left += reader->vm->effort_left ? EFFORT_PER_THREAD : 0;
    search->add(search->context, object);
    search->listed++;
    visit_scopes(search, object);
}

static void queue_changed_leads(struct search *search)
{
    AUTO_VEC address_list slots = {0}, nodes = {0}, threads = {0};
    trail_changed_leads(search->trail, slots_kind(search), &slots);
    trail_changed_leads(search->trail, node_kind(search), &nodes);
    if (!search->action)
        trail_changed_leads(search->trail, LEAD_THREAD, &threads);
    VEC_EACH (first, &slots)
        read_slots(search, *first, SLOTS_PER_LEAD);
    VEC_EACH (node, &nodes)
        VEC_PUSH(&search->nodes, (struct reference){*node, 0});
    VEC_EACH (thread, &threads)
        VEC_PUSH(&search->keys, (struct reference){*thread, 0});
}

static void visit_threads(struct search *search)
{
    VEC_EACH (thread, &search->reader->report->threads) {
        visit_scopes(search, (*thread)->java.thread_object);
        if ((*thread)->java.is_virtual)
            addrmap_add(&search->mounted, (*thread)->java.id, 0);
    }
    search->trail = search->reader->trail;
    queue_changed_leads(search);
    do {
        AUTO_VEC reference_list keys = find_keys(search);
        for (size_t i = 0; i < keys.count && take_step(search); i++)
            if (!i || keys.items[i].address != keys.items[i - 1].address)
                visit_thread(search, keys.items[i]);
    } while (search->tables.count && take_step(search));
    trail_step(search->trail, LEAD_THREAD, 0);
}

/* The records themselves are moved, since each later pass over a million of them would miss the
 * CPU's cache at every one. */
void vthreads_order(struct thread_reader *reader, size_t first)
{
    struct place {
        uint64_t id;
        size_t from;
    };
    struct report *report = reader->report;
    struct report_thread **threads = report->threads.items + first;
    const size_t count = report->threads.count - first;
    AUTO_FREE struct place *places = xcalloc(count + 1, sizeof *places);
    for (size_t i = 0; i < count; i++)
        places[i] = (struct place){threads[i]->java.id, i};
    sort_by_key(places, count, sizeof *places, offsetof(struct place, id));
    for (size_t start = 0; start < count; start++) {
        if (places[start].from == start)
            continue;
        const struct report_thread displaced = *threads[start];
        for (size_t to = start, from; (from = places[to].from) != to; to = from) {
            *threads[to] = from == start ? displaced : *threads[from];
            places[to].from = to;
        }
    }
    /* A thread is found twice if a collection has made a copy of it. */
    reader->first_listed = report->threads.count = first;
    for (size_t i = 0; i < count; i++)
        if (!i || places[i].id != places[i - 1].id)
            report_append_thread(report, threads[i]);
}

/* An agent that redefines a class leaves a namesake in its loader, which is never initialized. */
static bool is_in_use(struct vm *vm, uint64_t klass)
{
    uint64_t state;
    return !vm_read(vm, KLASS_STATE, klass, &state) || state == vm_value(vm, KLASS_INITIALIZED);
}

static uint64_t find_class(struct vm *vm, uint64_t first, enum vm_item next, const char *name)
{
    uint64_t klass = first;
    for (unsigned i = 0; klass && i < MAX_CLASSES; i++, klass = vm_get(vm, next, klass))
        if (symbol_equals(vm, vm_get(vm, KLASS_NAME, klass), name) && is_in_use(vm, klass))
            return klass;
    return 0;
}

static uint64_t find_subclass(struct vm *vm, uint64_t super, const char *name)
{
    return find_class(vm, vm_get(vm, KLASS_SUBCLASS, super), KLASS_SIBLING, name);
}

/* Spares the search among all classes in the many programs that have no virtual thread. */
static bool vthreads_were_used(struct vm *vm, uint64_t thread_klass)
{
    const uint64_t base = find_subclass(vm, thread_klass, "java/lang/BaseVirtualThread");
    return find_subclass(vm, base, "java/lang/VirtualThread") != 0;
}

/* A static field of a class of the boot loader. */
static uint64_t load_static(struct search *search, uint64_t loader, const char *class_name,
                            const char *name)
{
    struct vm *vm = search->reader->vm;
    const uint64_t klass =
        find_class(vm, vm_get(vm, LOADER_KLASSES, loader), KLASS_NEXT_IN_LOADER, class_name);
    return load(search, field_static_address(search->reader->heap, klass, name));
}

static void visit_containers(struct search *search, uint64_t loader)
{
    const uint64_t registry = load_static(search, loader, CONTAINERS, "CONTAINER_REGISTRY");
    if (!registry)
        return;
    queue_set(search, registry);
    AUTO_VEC reference_list containers = find_keys(search);
    VEC_EACH (container, &containers)
        visit_container(search, arrive(search, LEAD_THREAD, *container));
    const uint64_t others =
        load_static(search, loader, CONTAINERS "$RootContainer$TrackingRootContainer", "VTHREADS");
    queue_set(search, others);
    search->reader->report->jvm.threads_unlisted = !others;
    if (!others && !search->faults)
        diagnostics_warn(&search->reader->report->diagnostics,
                         "unmounted virtual threads outside an executor are not listed: "
                         "start the JVM with -Djdk.trackAllThreads=true to see them");
}

void vthreads_list(struct thread_reader *reader, void (*add)(void *context, uint64_t object),
                   void *context)
{
    struct vm *vm = reader->vm;
    const uint64_t thread_klass = vm_has(vm, THREAD_VTHREAD) ? vm_get(vm, THREAD_KLASS, 0) : 0;
    if (!thread_klass || !vthreads_were_used(vm, thread_klass))
        return;

    reader->forgets_threads = reader->may_forget_threads;
    struct search search = {reader, add, context, .faults = heap_is_sliding(reader->heap)};
    if (!search.faults) {
        visit_containers(&search, vm_get(vm, KLASS_LOADER, thread_klass));
        visit_threads(&search);
    }
    if (search.faults) {
        diagnostics_warn(&reader->report->diagnostics,
                         "the JDK's lists of virtual threads could not be read in full");
        reader->report->diagnostics.incomplete = true;
    }

    VEC_FREE(&search.tables);
    addrmap_free(&search.seen_tables);
    addrmap_free(&search.mounted);
}

/* JDK 21 has the pollers in static fields, and later ones in an object. */
static void find_polled(struct thread_reader *reader, enum socket_action action)
{
    enum { MAX_POLLERS = 4096 };
    static const char POLLER[] = "sun/nio/ch/Poller";
    struct search search = {.reader = reader, .trail = reader->trail, .action = action};
    const uint64_t loader = vm_get(reader->vm, KLASS_LOADER, vm_get(reader->vm, THREAD_KLASS, 0));
    const bool reads = action == SOCKET_READ;
    const uint64_t pollers =
        follow(&search, load_static(&search, loader, POLLER, "POLLERS"),
               reads ? JF_READ_POLLERS : JF_WRITE_POLLERS)
            ?: load_static(&search, loader, POLLER, reads ? "READ_POLLERS" : "WRITE_POLLERS");
    struct java_array array;
    if (oop_array(reader->heap, pollers, &array))
        for (uint64_t i = 0; i < MIN(array.length, MAX_POLLERS); i++)
            queue_map(&search,
                      follow(&search, load(&search, array.data + i * oop_size(reader->heap)),
                             JF_POLLER_MAP));
    queue_changed_leads(&search);
    find_keys(&search);
    trail_step(search.trail, LEAD_THREAD, 0);
    VEC_FREE(&search.tables);
    addrmap_free(&search.seen_tables);
}

void vthreads_find_sockets(struct thread_reader *reader)
{
    /* The pollers may be among the threads that were forgotten. */
    bool has_pollers = reader->forgets_threads;
    VEC_EACH (thread, &reader->report->threads)
        has_pollers |= is_poller_name((*thread)->name);
    if (!has_pollers || heap_is_sliding(reader->heap))
        return;
    find_polled(reader, SOCKET_READ);
    find_polled(reader, SOCKET_WRITE);
}
