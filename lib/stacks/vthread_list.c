/* Finds virtual threads in the containers in which the JDK tracks them, with no heap walk. */
#include "stacks/thread_reader.h"

#include "hotspot/vm/symbol.h"
#include "stacks/activity.h"

#define CONTAINERS "jdk/internal/vm/ThreadContainers"

enum { MAX_VIRTUAL_THREADS = 1 << 22, MAX_CLASSES = 1 << 17, MAX_SCOPE_DEPTH = 1024 };
/* Table slots and entries in all; enough for some millions of threads. */
enum { MAX_STEPS = 1 << 25, MAX_FAULTS = 1 << 16, MAX_BIN_LENGTH = 256 };

struct found {
    uint64_t id, object;
};

struct search {
    struct thread_reader *reader;
    VEC(struct found) found;
    struct addrmap seen; /* Threads and tables. */
    uint64_t steps, faults;
    uint64_t node;         /* Of the key that is being visited. */
    struct addrmap polled; /* A virtual thread to the descriptor that it waits on. */
};

typedef void key_visitor(struct search *search, uint64_t key);

static bool first_visit(struct search *search, uint64_t object)
{
    if (!object || addrmap_find(&search->seen, object))
        return false;
    addrmap_add(&search->seen, object, 0);
    return true;
}

static bool take_step(struct search *search)
{
    if (++search->steps > MAX_STEPS || search->found.count == MAX_VIRTUAL_THREADS)
        search->faults = MAX_FAULTS;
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

static void visit_bin(struct search *search, uint64_t bin, key_visitor *visit)
{
    const uint64_t tree = follow(search, bin, JF_TREE_FIRST);
    uint64_t node = tree ? tree : bin;
    for (unsigned i = 0; node && i < MAX_BIN_LENGTH && take_step(search); i++) {
        search->node = node;
        visit(search, follow(search, node, JF_NODE_KEY));
        node = follow(search, node, JF_NODE_NEXT);
    }
    search->faults += node != 0;
}

static void visit_table(struct search *search, uint64_t table, key_visitor *visit)
{
    struct java_array array;
    if (!first_visit(search, table) || !oop_array(search->reader->heap, table, &array))
        return;
    /* A young pause borrows a long array's length to count how far it has got. */
    search->faults += __builtin_popcountll(array.length) != 1;
    for (uint64_t i = 0; i < array.length && take_step(search); i++)
        visit_bin(search, load(search, array.data + i * oop_size(search->reader->heap)), visit);
}

/* A ConcurrentHashMap. While it grows, some of its keys are in a second table. */
static void visit_map(struct search *search, uint64_t map, key_visitor *visit)
{
    visit_table(search, follow(search, map, JF_MAP_TABLE), visit);
    visit_table(search, follow(search, map, JF_MAP_NEXT_TABLE), visit);
}

static void visit_set(struct search *search, uint64_t set, key_visitor *visit)
{
    visit_map(search, follow(search, set, JF_SET_MAP), visit);
}

static void visit_thread(struct search *search, uint64_t thread)
{
    struct thread_reader *reader = search->reader;
    struct found found = {.object = vthread_canonical(reader, thread)};
    if (!first_visit(search, found.object) ||
        vthread_own_state(reader, found.object) == JAVA_TERMINATED)
        return;
    field_uint(reader->heap, found.object, JF_THREAD_ID, 8, &found.id);
    VEC_PUSH(&search->found, found);
}

static void visit_container(struct search *search, uint64_t reference)
{
    /* A container that nothing refers to any more may be gone, which is no damage. */
    const uint64_t container = field_object(search->reader->heap, reference, JF_REFERENT);
    visit_set(search, follow(search, container, JF_EXECUTOR_THREADS), visit_thread);
    visit_set(search, follow(search, container, JF_SHARED_THREADS), visit_thread);
}

/* The subtasks of structured concurrency are known only to the thread that forked them. */
static void visit_scopes(struct search *search, uint64_t thread)
{
    uint64_t scope = follow(search, thread, JF_THREAD_SCOPES);
    for (unsigned depth = 0; scope && depth < MAX_SCOPE_DEPTH && take_step(search); depth++) {
        const uint64_t flock = follow(search, scope, JF_SCOPE_FLOCK);
        visit_set(search, follow(search, flock, JF_FLOCK_THREADS), visit_thread);
        scope = follow(search, scope, JF_SCOPE_PREVIOUS);
    }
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
    visit_set(search, registry, visit_container);
    const uint64_t others =
        load_static(search, loader, CONTAINERS "$RootContainer$TrackingRootContainer", "VTHREADS");
    visit_set(search, others, visit_thread);
    search->reader->report->jvm.threads_unlisted = !others;
    if (!others && !search->faults)
        diagnostics_warn(&search->reader->report->diagnostics,
                         "unmounted virtual threads outside an executor are not listed: "
                         "start the JVM with -Djdk.trackAllThreads=true to see them");
}

void vthreads_list(struct thread_reader *reader, address_list *out)
{
    struct vm *vm = reader->vm;
    const uint64_t thread_klass = vm_has(vm, THREAD_VTHREAD) ? vm_get(vm, THREAD_KLASS, 0) : 0;
    if (!thread_klass || !vthreads_were_used(vm, thread_klass))
        return;

    struct search search = {.reader = reader, .faults = heap_is_sliding(reader->heap)};
    if (!search.faults) {
        visit_containers(&search, vm_get(vm, KLASS_LOADER, thread_klass));
        VEC_EACH (thread, &reader->report->threads)
            visit_scopes(&search, (*thread)->java.thread_object);
        for (size_t i = 0; i < search.found.count; i++)
            visit_scopes(&search, search.found.items[i].object);
    }
    if (search.faults) {
        diagnostics_warn(&reader->report->diagnostics,
                         "the JDK's lists of virtual threads could not be read in full");
        reader->report->diagnostics.incomplete = true;
    }

    VEC_SORT_BY(&search.found, id);
    VEC_EACH (found, &search.found)
        VEC_PUSH(out, found->object);
    VEC_FREE(&search.found);
    addrmap_free(&search.seen);
}

static void visit_descriptor(struct search *search, uint64_t key)
{
    const uint64_t thread =
        vthread_canonical(search->reader, follow(search, search->node, JF_NODE_VALUE));
    uint64_t fd;
    if (thread && field_uint(search->reader->heap, key, JF_POLLED_FD, 4, &fd) &&
        !addrmap_find(&search->polled, thread))
        *(int32_t *)addrmap_add(&search->polled, thread, sizeof(int32_t)) = (int32_t)fd;
}

/* JDK 21 has the pollers in static fields, and later ones in an object. */
static void find_polled(struct thread_reader *reader, enum socket_action action)
{
    enum { MAX_POLLERS = 4096 };
    static const char POLLER[] = "sun/nio/ch/Poller";
    struct search search = {.reader = reader};
    const uint64_t loader = vm_get(reader->vm, KLASS_LOADER, vm_get(reader->vm, THREAD_KLASS, 0));
    const bool reads = action == SOCKET_READ;
    const uint64_t pollers =
        follow(&search, load_static(&search, loader, POLLER, "POLLERS"),
               reads ? JF_READ_POLLERS : JF_WRITE_POLLERS)
            ?: load_static(&search, loader, POLLER, reads ? "READ_POLLERS" : "WRITE_POLLERS");
    struct java_array array;
    if (oop_array(reader->heap, pollers, &array))
        for (uint64_t i = 0; i < MIN(array.length, MAX_POLLERS); i++)
            visit_map(&search,
                      follow(&search, load(&search, array.data + i * oop_size(reader->heap)),
                             JF_POLLER_MAP),
                      visit_descriptor);
    VEC_EACH (thread, &reader->report->threads) {
        const int32_t *fd = addrmap_find(&search.polled, (*thread)->java.thread_object);
        if (fd && !(*thread)->java.carrier)
            activity_set_socket(reader->vm->target, reader->report, *thread, action, *fd);
    }
    addrmap_free(&search.polled);
    addrmap_free(&search.seen);
}

void vthreads_find_sockets(struct thread_reader *reader)
{
    bool has_pollers = false;
    VEC_EACH (thread, &reader->report->threads)
        has_pollers |= is_poller_name((*thread)->name);
    if (!has_pollers || heap_is_sliding(reader->heap))
        return;
    find_polled(reader, SOCKET_READ);
    find_polled(reader, SOCKET_WRITE);
}
