#include "hotspot/objects/classes.h"

#include "hotspot/vm/symbol.h"

enum { MAX_CLASSES = 1 << 22, MAX_DIMENSIONS = 255 };

struct listing {
    struct java_heap *heap;
    java_class_list *classes;
    struct addrmap seen; /* Klasses and ClassLoaderData. */
    size_t steps;
    bool damaged, is_brief;
};

/* False at the end of a chain, and where damage has closed it to a ring. */
static bool enter(struct listing *listing, uint64_t address)
{
    if (!address)
        return false;
    if (addrmap_find(&listing->seen, address) || ++listing->steps > MAX_CLASSES) {
        listing->damaged = true;
        return false;
    }
    addrmap_add(&listing->seen, address, 0);
    return true;
}

static uint64_t follow(struct listing *listing, enum vm_item item, uint64_t base)
{
    uint64_t next;
    listing->damaged |= !vm_read(listing->heap->vm, item, base, &next);
    return next;
}

static uint64_t resolved_references(struct java_heap *heap, uint64_t klass)
{
    struct vm *vm = heap->vm;
    const uint64_t pool = vm_get(vm, KLASS_POOL, klass);
    if (vm_has(vm, POOL_REFERENCES))
        return oop_in_vm_field(heap, POOL_REFERENCES, pool, true);
    return oop_in_vm_field(heap, POOL_CACHE_REFERENCES, vm_get(vm, POOL_CACHE_OF_POOL, pool), true);
}

/* Since JDK 28 the class of an array of objects has a subclass of the same name for each way to
 * store the elements. Java code sees only the one. */
static uint64_t refined_class(struct vm *vm, uint64_t klass)
{
    if (!vm_has(vm, VALUE_KLASS_SIZE))
        return 0;
    const uint64_t super = vm_get(vm, KLASS_SUPER, klass);
    return super && vm_get(vm, KLASS_NAME, super) == vm_get(vm, KLASS_NAME, klass) ? super : 0;
}

static void add_class(struct listing *listing, uint64_t address)
{
    struct java_heap *heap = listing->heap;
    struct vm *vm = heap->vm;
    const struct klass *klass = listing->is_brief ? NULL : klass_at(heap, address);
    const char *name = listing->is_brief ? symbol_text(vm, vm_get(vm, KLASS_NAME, address))
                       : klass           ? klass->name
                                         : NULL;
    if (!name || listing->classes->count == MAX_CLASSES)
        return;
    const uint64_t data = vm_get(vm, KLASS_LOADER, address);
    struct java_class found =
        listing->classes->count ? *VEC_LAST(listing->classes) : (struct java_class){0};
    if (data != found.loader_data)
        found = (struct java_class){.loader_data = data,
                                    .loader = oop_in_vm_field(heap, LOADER_OBJECT, data,
                                                              oop_is_handle(heap, LOADER_OBJECT)),
                                    .owns_loader_data = vm_has(vm, LOADER_IS_ANONYMOUS) &&
                                                        vm_get(vm, LOADER_IS_ANONYMOUS, data)};
    found.klass = address;
    found.name = name;
    found.refines = name[0] == '[' ? refined_class(vm, address) : 0;
    if (klass) {
        found.mirror = klass_mirror(heap, found.refines ? found.refines : address);
        found.constants = klass->layout > 0 ? resolved_references(heap, address) : 0;
    }
    VEC_PUSH(listing->classes, found);
}

static void list_by_loader(struct listing *listing)
{
    for (uint64_t data = follow(listing, FIRST_LOADER, 0); enter(listing, data);
         data = follow(listing, LOADER_NEXT, data))
        for (uint64_t klass = follow(listing, LOADER_KLASSES, data); enter(listing, klass);
             klass = follow(listing, KLASS_NEXT_IN_LOADER, klass))
            add_class(listing, klass);
}

/* JDK 8 exports no loader's list. The classes of arrays of objects hang on that of their elements,
 * and of them only Object[] is also in the tree of subclasses. */
static void list_by_superclass(struct listing *listing, uint64_t first, unsigned depth)
{
    for (uint64_t at = first; enter(listing, at); at = follow(listing, KLASS_SIBLING, at)) {
        const struct klass *klass = klass_at(listing->heap, at);
        if (!klass || depth > MAX_SUPERCLASSES) {
            listing->damaged = true;
            return;
        }
        if (starts_with(klass->name, "[L"))
            continue;
        add_class(listing, at);
        uint64_t array = follow(listing, klass->layout < 0 ? ARRAY_KLASS_HIGHER : KLASS_ARRAY, at);
        for (unsigned i = 0; array && i < MAX_DIMENSIONS;
             i++, array = follow(listing, ARRAY_KLASS_HIGHER, array))
            add_class(listing, array);
        list_by_superclass(listing, follow(listing, KLASS_SUBCLASS, at), depth + 1);
    }
}

static bool list_all(struct java_heap *heap, bool is_brief, java_class_list *out)
{
    struct listing listing = {.heap = heap, .classes = out, .is_brief = is_brief};
    if (vm_has(heap->vm, LOADER_KLASSES))
        list_by_loader(&listing);
    else
        list_by_superclass(&listing, follow(&listing, OBJECT_KLASS, 0), 0);
    addrmap_free(&listing.seen);
    return !listing.damaged;
}

bool classes_list(struct java_heap *heap, java_class_list *out)
{
    return list_all(heap, false, out);
}

bool classes_list_briefly(struct java_heap *heap, java_class_list *out)
{
    return list_all(heap, true, out);
}

static bool declares_fields(struct java_heap *heap, uint64_t klass)
{
    const struct klass *record = klass_at(heap, klass);
    return record && record->layout >= 0;
}

static bool describe_field(struct vm *vm, uint64_t klass, const struct field_info *info,
                           struct declared_field *out)
{
    *out = (struct declared_field){.name = symbol_text(vm, info->name),
                                   .signature = symbol_text(vm, info->signature),
                                   .offset = info->offset,
                                   .klass = klass,
                                   .is_static = info->access & ACCESS_STATIC,
                                   .is_injected = info->is_injected};
    return out->name && out->signature;
}

void class_list_fields(struct java_heap *heap, uint64_t klass, declared_field_list *out)
{
    if (!declares_fields(heap, klass))
        return;
    struct field_stream fields = field_stream_open(heap->vm, klass);
    struct declared_field field;
    for (struct field_info info; field_stream_next(&fields, NULL, &info);)
        if (describe_field(heap->vm, klass, &info, &field))
            VEC_PUSH(out, field);
}

bool class_find_field(struct java_heap *heap, uint64_t klass, const char *name,
                      struct declared_field *out)
{
    struct vm *vm = heap->vm;
    for (unsigned depth = 0; depth < MAX_SUPERCLASSES && declares_fields(heap, klass); depth++) {
        struct field_stream fields = field_stream_open(vm, klass);
        for (struct field_info info; field_stream_next(&fields, NULL, &info);)
            if (symbol_equals(vm, info.name, name))
                return describe_field(vm, klass, &info, out);
        klass = vm_get(vm, KLASS_SUPER, klass);
    }
    return false;
}

bool class_field_value(struct java_heap *heap, const struct declared_field *field, uint64_t object,
                       uint64_t *out)
{
    const uint64_t base = field->is_static ? klass_mirror(heap, field->klass) : object;
    const char type = field->signature[0];
    const size_t width = strchr("JD", type)   ? 8
                         : strchr("IF", type) ? 4
                         : strchr("SC", type) ? 2
                                              : 1;
    *out = 0;
    if (!base)
        return false;
    if (strchr("L[", type))
        return oop_load(heap, base + field->offset, out);
    if (!memory_uint(heap->vm->memory, base + field->offset, width, out))
        return false;
    if (strchr("BSI", type))
        *out = (uint64_t)sign_extend(*out, width);
    return true;
}
