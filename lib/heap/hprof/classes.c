#include "heap/hprof/classes.h"

#include "base/text.h"
#include "hotspot/vm/symbol.h"

enum { MAX_FIELDS = UINT16_MAX, MAX_INHERITED_FIELDS = 1 << 26 };

/* HPROF numbers the primitive types as HotSpot's BasicType does. */
enum { FIRST_PRIMITIVE = 4 };
static const char PRIMITIVES[] = "ZCFDBSIJ";
static const uint8_t PRIMITIVE_SIZES[] = {1, 2, 4, 8, 1, 2, 4, 8};

struct static_value {
    struct hprof_field field;
    uint64_t value;
};

/* The work of `hprof_classes_open`. */
struct listing {
    struct hprof_classes *classes;
    const struct object_model *model;
    struct java_heap *java;
    declared_field_list declared;
    VEC(struct static_value) statics;
    struct addrmap loaders; /* Those whose handles a class has got. */
    uint64_t object_klass;
};

uint32_t hprof_name(struct hprof_classes *classes, const char *text)
{
    text = text ?: "";
    const size_t length = strlen(text);
    const uint32_t known = classes->names.count, id = intern_add(&classes->names, text, length) + 1;
    if (id > known) {
        records_begin(&classes->strings, HPROF_UTF8, classes->id_size + length);
        records_put(&classes->strings, id, classes->id_size);
        byte_buffer_append(&classes->strings.bytes, text, length);
    }
    return id;
}

/* For what Java code cannot see, the JVM's own dump uses such names. */
static uint32_t hidden_name(struct hprof_classes *classes, const char *text)
{
    AUTO_FREE char *name = xasprintf("<%s>", text);
    return hprof_name(classes, name);
}

static struct hprof_class *class_of(const struct hprof_classes *classes, uint64_t klass)
{
    const uint32_t *shape = addrmap_find(&classes->shapes, klass);
    return shape ? &classes->by_shape[*shape] : NULL;
}

uint32_t hprof_class_serial(const struct hprof_classes *classes, uint64_t klass)
{
    const struct hprof_class *class = class_of(classes, klass);
    return class && class->id ? (uint32_t)(class - classes->by_shape) + 1 : 0;
}

bool hprof_is_class(const struct hprof_classes *classes, uint64_t id)
{
    return classes->ids.count &&
           bsearch(&id, classes->ids.items, classes->ids.count, sizeof id, compare_u64_items);
}

uint64_t hprof_id_if_live(const struct live_heap *heap, uint64_t object)
{
    uint64_t place;
    return graph_place(&heap->graph, object, &place) && bitmap_has(heap->marking.live, place)
               ? object_identity(heap->model, object)
               : 0;
}

static struct hprof_field typed_field(const struct hprof_classes *classes, char signature)
{
    const char *primitive = signature ? strchr(PRIMITIVES, signature) : NULL;
    if (!primitive)
        return (struct hprof_field){.type = HPROF_NORMAL_OBJECT, .size = (uint8_t)classes->id_size};
    return (struct hprof_field){.type = (uint8_t)(FIRST_PRIMITIVE + primitive - PRIMITIVES),
                                .size = PRIMITIVE_SIZES[primitive - PRIMITIVES]};
}

/* Makes it read as null unless it lies inside an object of that size. */
static struct hprof_field within(const struct object_model *model, struct hprof_field field,
                                 uint64_t size)
{
    const uint64_t width = field.type == HPROF_NORMAL_OBJECT ? model->slot_size : field.size;
    if (field.offset < model->header_size || field.offset + width > size)
        field.offset = 0;
    return field;
}

static struct hprof_field field_from(struct listing *listing, const struct declared_field *declared)
{
    struct hprof_field field = typed_field(listing->classes, declared->signature[0]);
    field.offset = declared->offset;
    field.name =
        (declared->is_injected ? hidden_name : hprof_name)(listing->classes, declared->name);
    return field;
}

/* A superclass is alive too, though JDK 8 does not export what keeps it so. */
static void choose(struct listing *listing, struct hprof_class *class)
{
    struct hprof_classes *classes = listing->classes;
    for (unsigned depth = 0; class && !class->id && depth < MAX_SUPERCLASSES; depth++) {
        const struct java_class *java = &listing->model->classes.items[class - classes->by_shape];
        class->id = object_identity(listing->model, java->mirror);
        if (!class->id)
            return;
        if (java->refines) {
            class = class_of(classes, java->refines);
            continue;
        }
        VEC_PUSH(&classes->ids, class->id);
        addrmap_add(&classes->constants, object_identity(listing->model, java->constants), 0);
        /* The _super of an array class can be another, but readers expect Object. */
        struct vm *vm = listing->java->vm;
        struct hprof_class *super =
            class_of(classes, java->name[0] == '[' ? listing->object_klass
                                                   : vm_get(vm, KLASS_SUPER, java->klass));
        class->super = super;
        class = super;
    }
}

static void list_own_fields(struct listing *listing, uint32_t shape)
{
    struct hprof_class *class = &listing->classes->by_shape[shape];
    const struct java_class *java = &listing->model->classes.items[shape];
    listing->declared.count = 0;
    class_list_fields(listing->java, java->klass, &listing->declared);
    VEC_EACH (declared, &listing->declared) {
        struct hprof_field field = field_from(listing, declared);
        /* The collector links references through this field, so it holds nothing. */
        if (strcmp(declared->name, "discovered") == 0 &&
            strcmp(java->name, "java.lang.ref.Reference") == 0)
            field.offset = 0;
        if (!declared->is_static && (!declared->is_injected || field.type == HPROF_NORMAL_OBJECT))
            VEC_PUSH(&class->fields, field);
    }
    class->own_fields = class->fields.count;
}

/* Returns how many fields it has added. */
static size_t inherit_fields(struct listing *listing, uint32_t shape, bool has_instances)
{
    struct hprof_class *class = &listing->classes->by_shape[shape];
    const struct hprof_class *from = class;
    for (unsigned depth = 0; depth < MAX_SUPERCLASSES && (!depth || (from = from->super)); depth++)
        for (size_t i = 0; i < from->own_fields && class->values_size < HPROF_BLOCK_SIZE; i++) {
            const struct hprof_field field = from->fields.items[i];
            class->values_size += field.size;
            if (depth && has_instances)
                VEC_PUSH(&class->fields, field);
        }
    if (has_instances)
        VEC_EACH (field, &class->fields)
            *field = within(listing->model, *field, listing->model->shapes.items[shape].size);
    return class->fields.count - class->own_fields;
}

/* The format has no place for most edges that the JVM keeps. Readers would drop what only these
 * hold as garbage, so they become static fields, as in the JVM's own dump. */
static void add_hidden_static(struct listing *listing, uint32_t name, uint64_t object)
{
    struct static_value value = {typed_field(listing->classes, 'L'),
                                 hprof_id_if_live(listing->classes->heap, object)};
    value.field.name = name;
    if (value.value && listing->statics.count < MAX_FIELDS)
        VEC_PUSH(&listing->statics, value);
}

static void add_handles(struct listing *listing, uint64_t holder, uint64_t loader)
{
    const struct heap_graph *graph = &listing->classes->heap->graph;
    struct node node;
    if (!node_read(graph, holder, &node))
        return;
    for (uint32_t i = 0; i < node.metadata_count; i++) {
        const uint64_t id = object_identity(listing->model, node.metadata[i].to);
        if (id != loader && !hprof_is_class(listing->classes, id) &&
            !addrmap_find(&listing->classes->constants, id))
            add_hidden_static(listing, hidden_name(listing->classes, "loader_handle"), id);
    }
}

static void list_statics(struct listing *listing, const struct java_class *java, uint64_t loader)
{
    struct hprof_classes *classes = listing->classes;
    const struct object_model *model = listing->model;
    struct object mirror;
    listing->statics.count = listing->declared.count = 0;
    if (!object_read(model, java->mirror, &mirror))
        return;
    class_list_fields(listing->java, java->klass, &listing->declared);
    VEC_EACH (declared, &listing->declared) {
        if (!declared->is_static)
            continue;
        const struct hprof_field field = within(model, field_from(listing, declared), mirror.size);
        const uint64_t value = hprof_field_value(model, &mirror, &field);
        VEC_PUSH(&listing->statics,
                 (struct static_value){field, field.type == HPROF_NORMAL_OBJECT
                                                  ? hprof_id_if_live(classes->heap, value)
                                                  : value});
    }
    add_hidden_static(listing, hidden_name(classes, "resolved_references"), java->constants);
    const uint32_t of_mirror = hidden_name(classes, "class_field");
    for (uint32_t slot = 0; slot < mirror.shape->offset_count; slot++) {
        const uint64_t id = object_identity(model, object_slot(model, &mirror, slot));
        if (id != loader)
            add_hidden_static(listing, of_mirror, id);
    }
    add_handles(listing, java->mirror, loader);
    if (loader && java->name[0] != '[' && !java->owns_loader_data &&
        !addrmap_find(&listing->loaders, loader)) {
        addrmap_add(&listing->loaders, loader, 0);
        add_handles(listing, loader, loader);
    }
}

static void write_dump(struct listing *listing, uint32_t shape, struct records *out)
{
    enum { UNUSED_IDS = 4 }; /* The signers, the protection domain, and two that are reserved. */
    const struct hprof_class *class = &listing->classes->by_shape[shape];
    const struct java_class *java = &listing->model->classes.items[shape];
    const size_t id_size = listing->classes->id_size;
    const uint64_t loader = hprof_id_if_live(listing->classes->heap, java->loader);
    list_statics(listing, java, loader);
    records_make_room(out);
    records_put(out, HPROF_GC_CLASS_DUMP, 1);
    records_put(out, class->id, id_size);
    records_put(out, HPROF_EMPTY_TRACE, 4);
    records_put(out, class->super ? class->super->id : 0, id_size);
    records_put(out, loader, id_size);
    byte_buffer_append(&out->bytes, NULL, UNUSED_IDS * id_size);
    records_put(out, class->values_size, 4);
    records_put(out, 0, 2); /* The entries of the constant pool. */
    records_put(out, listing->statics.count, 2);
    VEC_EACH (each, &listing->statics) {
        records_put(out, each->field.name, id_size);
        records_put(out, each->field.type, 1);
        records_put(out, each->value, each->field.size);
    }
    records_put(out, class->own_fields, 2);
    for (size_t i = 0; i < class->own_fields; i++) {
        records_put(out, class->fields.items[i].name, id_size);
        records_put(out, class->fields.items[i].type, 1);
    }
}

static void write_load(struct listing *listing, uint32_t shape, struct records *out)
{
    struct hprof_classes *classes = listing->classes;
    struct vm *vm = listing->java->vm;
    const uint64_t symbol = vm_get(vm, KLASS_NAME, listing->model->classes.items[shape].klass);
    records_begin(out, HPROF_LOAD_CLASS, 8 + 2 * classes->id_size);
    records_put(out, shape + 1, 4);
    records_put(out, classes->by_shape[shape].id, classes->id_size);
    records_put(out, HPROF_EMPTY_TRACE, 4);
    records_put(out, hprof_name(classes, symbol_text(vm, symbol)), classes->id_size);
}

/* Goes by the size of the elements if the name disagrees, as that of a filler array does. */
static uint8_t element_type(const struct hprof_classes *classes, const char *name,
                            const struct shape *shape)
{
    const struct hprof_field named = typed_field(classes, name[name[0] == '[']);
    return named.type != HPROF_NORMAL_OBJECT && named.size == 1U << shape->element_shift
               ? named.type
               : typed_field(classes, "BSIJ"[shape->element_shift]).type;
}

void hprof_classes_open(struct hprof_classes *classes, struct live_heap *heap,
                        struct records *loads, struct records *dumps)
{
    const struct object_model *model = heap->model;
    const uint32_t count = (uint32_t)model->shapes.count;
    *classes = (struct hprof_classes){.heap = heap,
                                      .id_size = model->word,
                                      .strings = {.stream = loads->stream},
                                      .by_shape = xcalloc(count, sizeof *classes->by_shape)};
    struct listing listing = {.classes = classes, .model = model, .java = heap->jvm->heap};
    for (uint32_t i = 0; i < count; i++) {
        const struct java_class *java = &model->classes.items[i];
        *(uint32_t *)addrmap_add(&classes->shapes, java->klass, sizeof i) = i;
        if (strcmp(java->name, "java.lang.Object") == 0)
            listing.object_klass = java->klass;
    }
    for (uint32_t i = 0; i < count; i++)
        if (heap->marking.classes[i].count ||
            hprof_id_if_live(heap, model->classes.items[i].mirror))
            choose(&listing, &classes->by_shape[i]);
    VEC_SORT(&classes->ids, compare_u64_items);
    for (uint32_t i = 0; i < count; i++)
        if (classes->by_shape[i].id)
            list_own_fields(&listing, i);
    size_t inherited = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct hprof_class *class = &classes->by_shape[i];
        /* The format has no element wider than a long, as a flat value object can be. */
        if (inherited > MAX_INHERITED_FIELDS || model->shapes.items[i].element_shift > 3)
            class->id = 0;
        if (!class->id)
            continue;
        inherited += inherit_fields(&listing, i, heap->marking.classes[i].count);
        class->element_type =
            element_type(classes, model->classes.items[i].name, &model->shapes.items[i]);
        if (model->classes.items[i].refines)
            continue;
        write_load(&listing, i, loads);
        write_dump(&listing, i, dumps);
    }
    VEC_FREE(&listing.declared);
    VEC_FREE(&listing.statics);
    addrmap_free(&listing.loaders);
}

void hprof_classes_close(struct hprof_classes *classes)
{
    for (size_t i = 0; i < classes->heap->model->shapes.count; i++)
        VEC_FREE(&classes->by_shape[i].fields);
    free(classes->by_shape);
    records_free(&classes->strings);
    intern_free(&classes->names);
    addrmap_free(&classes->shapes);
    addrmap_free(&classes->constants);
    VEC_FREE(&classes->ids);
}
