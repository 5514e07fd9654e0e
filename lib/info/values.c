/* The command line and the system properties, which may hold passwords. */
#include "info/jvm_facts.h"

enum { MAX_ARGUMENTS = 1 << 14, MAX_STEPS = 1 << 20, MAX_DEFAULTS = 16, TEXT_STEP = 256 };
/* A class path can be long. The kernel allows an argument this much. */
#define MAX_VALUE (128 * KIB)

const char *read_pointed_text(struct vm *vm, uint64_t pointer)
{
    uint64_t address;
    if (!memory_word(vm->memory, pointer, &address))
        return NULL;
    AUTO_VEC byte_buffer text = {0};
    while (address && text.count < MAX_VALUE) {
        char part[TEXT_STEP];
        const size_t got =
            vm->memory->read(vm->memory->source, address + text.count, part, sizeof part);
        const size_t length = strnlen(part, got);
        if (!got)
            return NULL;
        byte_buffer_append(&text, part, length);
        if (length < got)
            break;
    }
    if (text.count >= MAX_VALUE)
        byte_buffer_append(&text, "…", strlen("…"));
    vm_spend(vm, 4 * text.count);
    return text.count ? arena_string(vm->names, text.items, text.count) : "";
}

struct property_reader {
    struct java_heap *heap;
    struct info_report *report;
    uint64_t steps, entries;
};

static uint64_t field(const struct property_reader *reader, uint64_t object, const char *name)
{
    uint64_t value;
    read_named_field(reader->heap, 0, object, name, &value);
    return value;
}

static const char *string_text(struct java_heap *heap, uint64_t object)
{
    const struct klass *klass = oop_klass(heap, object);
    return klass && strcmp(klass->name, "java.lang.String") == 0
               ? java_string_start(heap, object, MAX_VALUE)
               : NULL;
}

/* `value_name` differs between a Hashtable's entries and a ConcurrentHashMap's. A crowded bin of
 * the second is a tree, whose nodes are also a list. */
static void read_table(struct property_reader *reader, uint64_t map, const char *value_name)
{
    struct java_array bins;
    if (!oop_array(reader->heap, field(reader, map, "table"), &bins))
        return;
    for (uint64_t i = 0; i < bins.length && reader->steps++ < MAX_STEPS; i++) {
        uint64_t node;
        oop_load(reader->heap, bins.data + i * bins.element_size, &node);
        for (node = field(reader, node, "first") ?: node; node && reader->steps++ < MAX_STEPS;
             node = field(reader, node, "next")) {
            const uint64_t key = field(reader, node, "key"),
                           value = field(reader, node, value_name);
            const struct info_text property = {string_text(reader->heap, key),
                                               string_text(reader->heap, value)};
            reader->entries += key && value;
            if (property.name && property.value)
                VEC_PUSH(&reader->report->properties, property);
        }
    }
}

/* A ConcurrentHashMap counts in cells too, once threads have contended. */
static uint64_t size_of_map(const struct property_reader *reader, uint64_t map)
{
    uint64_t size = field(reader, map, "baseCount");
    struct java_array cells = {0};
    oop_array(reader->heap, field(reader, map, "counterCells"), &cells);
    for (uint64_t i = 0, cell; i < MIN(cells.length, MAX_ARGUMENTS); i++)
        if (oop_load(reader->heap, cells.data + i * cells.element_size, &cell))
            size += field(reader, cell, "value");
    return size;
}

/* Drops those from `own` on, which are defaults, that have a value of their own. */
static void drop_overridden(struct info_report *report, size_t own)
{
    size_t kept = own;
    for (size_t i = own; i < report->properties.count; i++)
        if (!own || !bsearch(&report->properties.items[i], report->properties.items, own,
                             sizeof(struct info_text), compare_by_name))
            report->properties.items[kept++] = report->properties.items[i];
    report->properties.count = kept;
    VEC_SORT(&report->properties, compare_by_name);
}

/* A Properties is a Hashtable, which since JDK 9 leaves its work to a ConcurrentHashMap. Returns
 * whether every entry was found. */
static bool read_properties(struct property_reader *reader, uint64_t properties)
{
    uint64_t expected = 0;
    for (unsigned i = 0; properties && i < MAX_DEFAULTS; i++) {
        const size_t own = reader->report->properties.count;
        const uint64_t map = field(reader, properties, "map");
        read_table(reader, map ?: properties, map ? "val" : "value");
        expected += map ? size_of_map(reader, map) : field(reader, properties, "count");
        drop_overridden(reader->report, own);
        properties = field(reader, properties, "defaults");
    }
    return expected && reader->entries == expected;
}

void read_values(struct jvm *jvm, const java_class_list *classes, struct info_report *report)
{
    struct vm *vm = &jvm->vm;
    report->command = read_pointed_text(vm, vm_at(vm, JAVA_COMMAND, 0));
    const uint64_t array = vm_get(vm, JVM_ARGUMENTS, 0), count = vm_get(vm, JVM_ARGUMENT_COUNT, 0);
    for (uint64_t i = 0; i < MIN(count, MAX_ARGUMENTS); i++)
        VEC_PUSH(&report->arguments, read_pointed_text(vm, array + i * vm->word));

    uint64_t properties;
    read_named_field(jvm->heap, find_boot_class(classes, "java/lang/System"), 0, "props",
                     &properties);
    if (heap_is_sliding(jvm->heap) ||
        !read_properties(&(struct property_reader){.heap = jvm->heap, .report = report},
                         properties)) {
        report->diagnostics.incomplete = true;
        diagnostics_warn(&report->diagnostics,
                         "system properties are missing: they were being changed or moved, or the "
                         "core lacks the heap; try again, or take a full core");
    }
}
