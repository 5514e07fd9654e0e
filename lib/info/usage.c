/* How much the JVM holds of classes, compiled code and direct buffers. */
#include "info/jvm_facts.h"

enum { FREE_SEGMENT = 0xff }; /* CodeHeap::free_sentinel */

int compare_by_name(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

uint64_t find_boot_class(const java_class_list *classes, const char *name)
{
    VEC_EACH (class, classes)
        if (!class->loader && strcmp(class->name, name) == 0)
            return class->klass;
    return 0;
}

bool read_named_field(struct java_heap *heap, uint64_t klass, uint64_t object, const char *name,
                      uint64_t *out)
{
    const struct klass *own = oop_klass(heap, object);
    struct declared_field field;
    *out = 0;
    return class_find_field(heap, own ? own->address : klass, name, &field) &&
           class_field_value(heap, &field, object, out);
}

static int most_classes_first(const void *left, const void *right)
{
    const struct info_loader *a = left, *b = right;
    return compare_u64(b->classes, a->classes) ?: strcmp(a->class_name ?: "", b->class_name ?: "");
}

static void count_classes(struct java_heap *heap, const java_class_list *classes,
                          struct info_report *report)
{
    struct addrmap loaders = {0}, groups = {0};
    VEC_EACH (class, classes) {
        if (*class->name == '[')
            continue;
        const struct klass *kind = oop_klass(heap, class->loader);
        size_t *index = addrmap_find(&groups, kind ? kind->address : 0);
        if (!index) {
            index = addrmap_add(&groups, kind ? kind->address : 0, sizeof *index);
            *index = report->loaders.count;
            VEC_PUSH(&report->loaders,
                     (struct info_loader){.class_name = kind ? kind->name : NULL});
        }
        struct info_loader *group = &report->loaders.items[*index];
        group->classes++;
        report->classes.value++;
        if (!addrmap_find(&loaders, kind ? class->loader : 0)) {
            addrmap_add(&loaders, kind ? class->loader : 0, 0);
            group->count++;
        }
    }
    report->classes.known = classes->count > 0;
    VEC_SORT(&report->loaders, most_classes_first);
    addrmap_free(&loaders);
    addrmap_free(&groups);
}

/* The HeapBlocks lie side by side, up to the first segment that was never handed out. */
static bool add_code_in_use(struct vm *vm, const struct code_heap *heap, uint64_t *total)
{
    const uint64_t segments = (heap->memory.end - heap->memory.start) >> heap->shift;
    for (uint64_t at = 0, length; at < segments; at += length) {
        const uint64_t block = heap->memory.start + (at << heap->shift);
        if (!vm_read(vm, CODE_BLOCK_SEGMENTS, block, &length) || !length || length > segments - at)
            return memory_uint_or_zero(vm->memory, heap->map + at, 1) == FREE_SEGMENT;
        if (vm_get(vm, CODE_BLOCK_USED, block))
            *total += length << heap->shift;
    }
    return true;
}

/* A static AtomicLong, by either of its names. */
static struct info_number read_atomic(struct java_heap *heap, uint64_t klass, const char *name,
                                      const char *old_name)
{
    uint64_t atomic;
    struct info_number out = {0};
    if (read_named_field(heap, klass, 0, name, &atomic) ||
        read_named_field(heap, klass, 0, old_name, &atomic))
        out.known = !atomic || read_named_field(heap, 0, atomic, "value", &out.value);
    return out;
}

static void count_direct_buffers(struct java_heap *heap, const java_class_list *classes,
                                 struct info_report *report)
{
    /* The first direct buffer loads this class. */
    const uint64_t bits = find_boot_class(classes, "java/nio/Bits");
    const struct info_number none = {.known = classes->count > 0};
    report->direct_bytes =
        bits ? read_atomic(heap, bits, "RESERVED_MEMORY", "reservedMemory") : none;
    report->direct_count = bits ? read_atomic(heap, bits, "COUNT", "count") : none;
    uint64_t limit;
    if (report->direct_count.value && (read_named_field(heap, bits, 0, "MAX_MEMORY", &limit) ||
                                       read_named_field(heap, bits, 0, "maxMemory", &limit)))
        report->direct_limit = (struct info_number){true, limit};

    /* Libraries bundle Netty under packages of their own. */
    VEC_EACH (class, classes) {
        const char *tail = strstr(class->name, "netty/util/internal/PlatformDependent");
        if (!tail || strcmp(tail, "netty/util/internal/PlatformDependent") != 0)
            continue;
        report->netty_bytes.value +=
            read_atomic(heap, class->klass, "DIRECT_MEMORY_COUNTER", "").value;
        report->netty_bytes.known = report->netty_bytes.value > 0;
    }
}

void read_usage(struct jvm *jvm, const java_class_list *classes, struct info_report *report)
{
    struct vm *vm = &jvm->vm;
    count_classes(jvm->heap, classes, report);
    /* "No limit" is the largest word, rounded down. */
    const uint64_t metaspace = vm_flag(vm, MAX_METASPACE_SIZE, vm->word);
    report->metaspace_limit = metaspace >> (8 * vm->word - 1) ? 0 : metaspace;

    report->code_limit = vm_flag(vm, CODE_CACHE_SIZE, vm->word);
    report->code_used.known = jvm->code.heap_count > 0;
    for (size_t i = 0; i < jvm->code.heap_count; i++)
        report->code_used.known &=
            add_code_in_use(vm, &jvm->code.heaps[i], &report->code_used.value);
    count_direct_buffers(jvm->heap, classes, report);
}
