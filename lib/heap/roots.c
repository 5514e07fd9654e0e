#include "heap/roots.h"

#include "heap/stack_roots.h"

enum { MAX_BLOCKS = 1 << 22 };

/* ChunkedHandleList::Chunk (classLoaderData.hpp): that many oops, a u4 count, and the next chunk.
 * JNIHandleBlock::block_size_in_oops is the same. */
enum { HANDLES_PER_CHUNK = 32 };

/* In words. An OopStorage (oopStorage.hpp) begins with _name and _active_array. An ActiveArray
 * (oopStorage.inline.hpp) has _size, _block_count, _refcount and its blocks. A Block has an oop for
 * each bit of a word, then _allocated_bitmask and _owner_address. */
enum { STORAGE_ARRAY = 1, ARRAY_COUNT = 1, ARRAY_BLOCKS = 3 };
/* OopStorageSet::_storages is not exported, but lies in libjvm's data, as _global_handles does. */
enum { STORAGE_SEARCH = 1 << 20, MAX_STORAGES = 32, MAX_STORAGE_NAME = 64 };

struct search {
    struct heap_graph *graph;
    struct java_heap *heap;
    struct vm *vm;
    struct addrmap holders; /* A ClassLoaderData to the object that keeps it alive, or to 0. */
    bool whole;
};

static uint64_t word_at(const struct search *search, uint64_t base, uint64_t index)
{
    return memory_word_or_zero(search->vm->memory, base + index * search->vm->word);
}

/* Handles that are free, or hold metadata, lead to no object, and are left out. */
static bool is_object(struct search *search, uint64_t address)
{
    const struct heap_graph *graph = search->graph;
    struct object object;
    const bool has_room = graph->roots.count + graph->metadata_edges.count < MAX_ROOTS;
    search->whole &= has_room;
    return has_room && object_read(graph->model, address, &object);
}

static void add_root(struct search *search, struct root root)
{
    if (is_object(search, root.object))
        VEC_PUSH(&search->graph->roots, root);
}

static uint64_t handle_at(const struct search *search, uint64_t base, uint64_t index)
{
    return object_from_handle(search->graph->model, word_at(search, base, index));
}

static void add_handle(struct search *search, uint64_t slot, enum root_kind kind, uint64_t thread)
{
    if (slot)
        add_root(search, (struct root){
                             .object = handle_at(search, slot, 0), .kind = kind, .thread = thread});
}

/* With no holder, the object is a root. */
static void add_held(struct search *search, uint64_t holder, uint64_t object)
{
    if (!holder)
        add_root(search, (struct root){.object = object, .kind = ROOT_CLASS});
    else if (object != holder && is_object(search, object))
        VEC_PUSH(&search->graph->metadata_edges,
                 (struct metadata_edge){object_identity(search->graph->model, holder), object});
}

/* ClassLoaderData::_handles, which is not exported, is the word before _klasses. */
static void add_loader_handles(struct search *search, uint64_t data, uint64_t holder)
{
    struct vm *vm = search->vm;
    uint64_t chunk = vm_has(vm, LOADER_KLASSES)
                         ? word_at(search, vm_at(vm, LOADER_KLASSES, data) - vm->word, 0)
                         : 0;
    for (size_t i = 0; chunk && i < MAX_BLOCKS;
         i++, chunk = word_at(search, chunk, HANDLES_PER_CHUNK + 1)) {
        const uint32_t count = (uint32_t)word_at(search, chunk, HANDLES_PER_CHUNK);
        for (uint32_t j = 0; j < MIN(count, HANDLES_PER_CHUNK); j++)
            add_held(search, holder, handle_at(search, chunk, j));
    }
}

/* The platform's and the application's loaders are never unloaded. To take their classes for roots
 * spares an edge from most objects, and lets a path begin at a static field. */
static bool is_permanent(const struct search *search, uint64_t loader)
{
    static const char *const LOADERS[] = {"jdk.internal.loader.ClassLoaders$", "sun.misc.Launcher$",
                                          NULL};
    const struct object_model *model = search->graph->model;
    struct object object;
    return !object_read(model, loader, &object) ||
           starts_with_any(model->classes.items[object.shape->index].name, LOADERS);
}

static uint64_t holder_of(struct search *search, const struct java_class *class)
{
    uint64_t *holder = addrmap_find(&search->holders, class->loader_data);
    if (!holder) {
        holder = addrmap_add(&search->holders, class->loader_data, sizeof *holder);
        *holder = class->owns_loader_data               ? class->mirror
                  : is_permanent(search, class->loader) ? 0
                                                        : class->loader;
        add_held(search, *holder, class->loader);
        add_loader_handles(search, class->loader_data, *holder);
    }
    return *holder;
}

static void add_classes(struct search *search)
{
    const java_class_list *classes = &search->graph->model->classes;
    /* The first class of a hidden class's loader data must be that class, and not an array of it.
     */
    VEC_EACH (class, classes)
        if (class->name[0] != '[')
            holder_of(search, class);
    VEC_EACH (class, classes) {
        const uint64_t holder = holder_of(search, class);
        add_held(search, holder, class->mirror);
        add_held(search, class->mirror, class->constants);
        if (holder && class->mirror) {
            add_held(search, class->mirror, holder);
            search->graph->mirrors[class - classes->items] = class->mirror;
        }
    }
}

static void add_jni_blocks(struct search *search, uint64_t block, enum root_kind kind,
                           uint64_t thread)
{
    struct vm *vm = search->vm;
    for (size_t i = 0; block && i < MAX_BLOCKS; i++, block = vm_get(vm, JNI_BLOCK_NEXT, block)) {
        const uint64_t top = vm_get(vm, JNI_BLOCK_TOP, block);
        for (uint64_t j = 0; j < MIN(top, HANDLES_PER_CHUNK); j++)
            add_handle(search, vm_at(vm, JNI_BLOCK_HANDLES, block) + j * vm->word, kind, thread);
        /* The blocks after one that is not full are left over from earlier calls. */
        if (top < HANDLES_PER_CHUNK)
            break;
    }
}

static void add_storage(struct search *search, uint64_t storage, enum root_kind kind)
{
    const uint64_t word = search->vm->word, slots = 8 * word;
    const uint64_t array = word_at(search, storage, STORAGE_ARRAY);
    const uint64_t count = word_at(search, array, ARRAY_COUNT);
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t block = word_at(search, array, ARRAY_BLOCKS + i);
        if (i == MAX_BLOCKS || word_at(search, block, slots + 1) != storage) {
            search->whole = false;
            return;
        }
        for (uint64_t used = word_at(search, block, slots); used; used &= used - 1)
            add_handle(search, block + (uint64_t)__builtin_ctzll(used) * word, kind, 0);
    }
}

static bool is_strong_storage(const struct search *search, uint64_t storage)
{
    static const char *const NAMES[] = {"VM Global",         "JNI Global",
                                        "Thread OopStorage", "ThreadService OopStorage",
                                        "JVMTI OopStorage",  NULL};
    char name[MAX_STORAGE_NAME];
    return memory_string(search->vm->memory, word_at(search, storage, 0), name, sizeof name) &&
           starts_with_any(name, NAMES);
}

/* The strong storages are side by side in that array, and JNI's is one of them. */
static bool add_neighbours(struct search *search, uint64_t slot, uint64_t jni)
{
    const uint64_t word = search->vm->word;
    uint64_t first = slot, end = slot + word;
    while (end - first < MAX_STORAGES * word &&
           is_strong_storage(search, word_at(search, first - word, 0)))
        first -= word;
    while (end - first < MAX_STORAGES * word && is_strong_storage(search, word_at(search, end, 0)))
        end += word;
    if (end - first < 3 * word)
        return false;
    for (uint64_t at = first; at < end; at += word)
        if (word_at(search, at, 0) != jni)
            add_storage(search, word_at(search, at, 0), ROOT_VM);
    return true;
}

static bool add_vm_storages(struct search *search, uint64_t jni)
{
    const uint64_t near = vm_at(search->vm, JNI_GLOBALS, 0);
    for (uint64_t distance = 0; distance < STORAGE_SEARCH; distance += search->vm->word)
        if ((word_at(search, near + distance, 0) == jni &&
             add_neighbours(search, near + distance, jni)) ||
            (word_at(search, near - distance, 0) == jni &&
             add_neighbours(search, near - distance, jni)))
            return true;
    return false;
}

/* Before the JVM kept its own roots in storages, it exported only a few of them. */
static void add_globals(struct search *search)
{
    enum { BASIC_TYPES = 15 }; /* T_VOID + 1 (globalDefinitions.hpp) */
    struct vm *vm = search->vm;
    const uint64_t jni = vm_get(vm, JNI_GLOBALS, 0);
    if (vm_has(vm, OOP_STORAGE_SIZE))
        add_storage(search, jni, ROOT_JNI_GLOBAL);
    else
        add_jni_blocks(search, jni, ROOT_JNI_GLOBAL, 0);
    if (!vm_has(vm, PRIMITIVE_MIRRORS)) {
        search->whole &= jni && add_vm_storages(search, jni);
        return;
    }
    add_handle(search, vm_at(vm, SYSTEM_THREAD_GROUP, 0), ROOT_VM, 0);
    for (uint64_t i = 0; i < BASIC_TYPES; i++)
        add_handle(search, vm_at(vm, PRIMITIVE_MIRRORS, 0) + i * vm->word, ROOT_VM, 0);
}

static void add_thread(struct search *search, const struct java_thread *thread)
{
    static const enum vm_item FIELDS[] = {THREAD_OBJECT, THREAD_VTHREAD, THREAD_PENDING_OOP,
                                          THREAD_EXCEPTION_OOP, THREAD_RESULT_OOP};
    struct vm *vm = search->vm;
    for (size_t i = 0; i < ARRAY_SIZE(FIELDS); i++)
        if (vm_has(vm, FIELDS[i]))
            add_handle(search,
                       (oop_is_handle(search->heap, FIELDS[i]) ? vm_get : vm_at)(vm, FIELDS[i],
                                                                                 thread->address),
                       ROOT_THREAD, thread->address);
    add_jni_blocks(search, vm_get(vm, THREAD_JNI_LOCALS, thread->address), ROOT_JNI_LOCAL,
                   thread->address);
}

bool roots_find(struct heap_graph *graph, struct jvm *jvm)
{
    struct java_heap *heap = jvm->heap;
    struct search search = {.graph = graph, .heap = heap, .vm = heap->vm, .whole = true};
    add_classes(&search);
    VEC_EACH (thread, &jvm->threads)
        add_thread(&search, thread);
    add_globals(&search);
    search.whole &= stack_roots_find(graph, jvm);
    VEC_SORT(&graph->metadata_edges, compare_u64_items);
    addrmap_free(&search.holders);
    return search.whole && heap->vm->effort_left;
}
