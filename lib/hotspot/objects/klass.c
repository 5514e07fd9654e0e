#include "hotspot/objects/klass.h"

#include "hotspot/vm/symbol.h"

/* JDK 8 does not export InstanceKlass::_misc_flags, the u2 before _minor_version
 * (instanceKlass.hpp). */
enum { MISC_FLAGS_SIZE = 2, MISC_IS_ANONYMOUS = 1 << 3 };

/* A Klass is among its own _primary_supers, at _super_check_offset, unless it is too deep for them.
 */
static bool is_klass(struct vm *vm, uint64_t address)
{
    const uint64_t slot = vm_get(vm, KLASS_CHECK_OFFSET, address);
    return slot && (slot == vm_value(vm, KLASS_SUPER_CACHE) ||
                    memory_word_or_zero(vm->memory, address + slot) == address);
}

enum array_elements layout_elements(struct vm *vm, int32_t layout)
{
    /* Until JDK 27 the tag is the top two bits. It is signed, and so are the constants. */
    enum { OLD_SHIFT = 30, OLD_PRIMITIVES = -1, OLD_REFERENCES = -2 };
    const uint64_t tag =
        (uint64_t)((int64_t)layout >> (vm_value_or(vm, ARRAY_TAG_SHIFT, OLD_SHIFT) & 31));
    if (vm->doubts[LAYOUT_ARRAYS])
        return ELEMENTS_OTHER;
    if (tag == vm_value_or(vm, ARRAY_TAG_REFERENCES, (uint64_t)OLD_REFERENCES))
        return ELEMENTS_REFERENCES;
    return tag == vm_value_or(vm, ARRAY_TAG_PRIMITIVES, (uint64_t)OLD_PRIMITIVES) &&
                   layout_element_shift(layout) <= 3
               ? ELEMENTS_PRIMITIVE
               : ELEMENTS_OTHER;
}

static bool is_anonymous(struct vm *vm, uint64_t klass)
{
    if (vm_has(vm, LOADER_IS_ANONYMOUS))
        return vm_get(vm, LOADER_IS_ANONYMOUS, vm_get(vm, KLASS_LOADER, klass));
    if (!vm_has(vm, KLASS_MINOR_VERSION))
        return false;
    const uint64_t flags = vm_at(vm, KLASS_MINOR_VERSION, klass) - MISC_FLAGS_SIZE;
    return memory_uint_or_zero(vm->memory, flags, MISC_FLAGS_SIZE) & MISC_IS_ANONYMOUS;
}

/* 0 if nobody has asked for the hash yet, or a lock has displaced it. */
static uint64_t mirror_hash(struct java_heap *heap, uint64_t klass)
{
    struct vm *vm = heap->vm;
    const uint64_t mark = heap_is_sliding(heap) ? 0 : oop_mark(heap, klass_mirror(heap, klass));
    if ((mark & MARK_BITS) != MARK_UNLOCKED || oop_seems_locked(heap, klass_mirror(heap, klass)))
        return 0;
    return mark >> (vm_value(vm, MARK_HASH_SHIFT) & 63) & vm_value(vm, MARK_HASH_MASK);
}

/* Klass::external_name ends a hidden or VM-anonymous class with a suffix after a slash. */
static const char *add_suffix(struct java_heap *heap, uint64_t klass, char *name)
{
    struct vm *vm = heap->vm;
    char *plus = strrchr(name, '+');
    if (plus && starts_with(plus, "+0x")) {
        *plus = '/';
        return name;
    }
    if (name[0] == '[' || !is_anonymous(vm, klass))
        return name;
    if (!vm_has(vm, DUMP_NAMES_BY_HASH))
        return arena_printf(vm->names, "%s/0x%0*" PRIx64, name, 2 * (int)vm->word, klass);
    const uint64_t hash = mirror_hash(heap, klass);
    return hash ? arena_printf(vm->names, "%s/%" PRIu64, name, hash) : name;
}

static void read_klass(struct java_heap *heap, struct klass *klass)
{
    struct vm *vm = heap->vm;
    char *name = symbol_text(vm, vm_get(vm, KLASS_NAME, klass->address));
    if (!name)
        return;
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '.';
    klass->layout = (int32_t)vm_get(vm, KLASS_LAYOUT, klass->address);
    klass->name = name; /* First, since the suffix may need this very record. */
    klass->name = add_suffix(heap, klass->address, name);
    vm_spend(vm, klass->name == name ? 0 : strlen(klass->name));
}

struct klass *klass_at(struct java_heap *heap, uint64_t address)
{
    if (!address)
        return NULL;
    struct klass *klass = addrmap_find_often(&heap->klass_records, address);
    if (!klass) {
        if (!is_klass(heap->vm, address))
            return NULL;
        klass = addrmap_add(&heap->klass_records, address, sizeof *klass);
        klass->address = address;
        vm_spend(heap->vm, sizeof *klass);
        read_klass(heap, klass);
    }
    return klass->name ? klass : NULL;
}

const char *klass_name(struct java_heap *heap, uint64_t klass)
{
    const struct klass *record = klass_at(heap, klass);
    return record ? record->name : NULL;
}

uint64_t klass_mirror(struct java_heap *heap, uint64_t klass)
{
    return oop_in_vm_field(heap, KLASS_MIRROR, klass, oop_is_handle(heap, KLASS_MIRROR));
}

uint64_t klass_of_mirror(struct java_heap *heap, uint64_t mirror)
{
    struct vm *vm = heap->vm;
    if (!mirror || heap_is_sliding(heap))
        return 0;
    return memory_word_or_zero(vm->memory, mirror + vm_get(vm, MIRROR_KLASS_OFFSET, 0));
}

static const char *read_module(struct java_heap *heap, uint64_t module)
{
    const char *name = java_string_text(heap, field_object(heap, module, JF_MODULE_NAME));
    if (!name)
        return NULL;
    const uint64_t descriptor = field_object(heap, module, JF_MODULE_DESCRIPTOR);
    const uint64_t version = field_object(heap, descriptor, JF_DESCRIPTOR_VERSION);
    const char *text = java_string_text(heap, field_object(heap, version, JF_VERSION_TEXT));
    return text ? arena_printf(heap->vm->names, "%s@%s", name, text) : name;
}

const char *klass_module(struct java_heap *heap, uint64_t klass)
{
    struct klass *record = klass_at(heap, klass);
    if (!record || heap_is_sliding(heap))
        return NULL;
    if (!record->knows_module) {
        const uint64_t module = field_object(heap, klass_mirror(heap, klass), JF_CLASS_MODULE);
        const char **text = addrmap_find(&heap->modules, module);
        if (!text) {
            text = addrmap_add(&heap->modules, module, sizeof *text);
            *text = read_module(heap, module);
        }
        record->knows_module = true;
        record->module = *text;
    }
    return record->module;
}
