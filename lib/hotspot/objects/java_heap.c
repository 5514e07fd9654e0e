#include "hotspot/objects/java_heap.h"

#include "hotspot/objects/klass.h"
#include "hotspot/objects/stack_chunk.h"
#include "process/vouch.h"

static struct compression read_compression(struct vm *vm, bool enabled, enum vm_item base,
                                           enum vm_item shift)
{
    if (!enabled || vm->word == NARROW_SIZE)
        return (struct compression){0};
    return (struct compression){true, vm_get(vm, base, 0), vm_get(vm, shift, 0) & 63};
}

void java_heap_init(struct java_heap *heap, struct vm *vm)
{
    *heap = (struct java_heap){.vm = vm};
    gc_read(vm, &heap->gc);
    /* The flag is due to go, leaving class pointers always narrow. */
    const bool narrow_klasses = !vm_has(vm, NARROW_KLASSES) || vm_flag(vm, NARROW_KLASSES, 1);
    heap->oops = read_compression(vm, vm_flag(vm, NARROW_OOPS, 1), OOP_BASE, OOP_SHIFT);
    heap->klasses = read_compression(vm, narrow_klasses, KLASS_BASE, KLASS_SHIFT);
    if (vm_flag(vm, COMPACT_HEADERS, 1))
        heap->header_klass_shift = vm_value(vm, MARK_KLASS_SHIFT) & 63;
    fields_check_layout(vm);
}

void java_heap_deinit(struct java_heap *heap)
{
    addrmap_free(&heap->klass_records);
    addrmap_free(&heap->modules);
}

uint64_t oop_mark(const struct java_heap *heap, uint64_t object)
{
    const struct recent_object *recent = &heap->recent[object / 8 % ARRAY_SIZE(heap->recent)];
    if (recent->object == object && recent->klass)
        vouch_for_bytes(heap->vm->target, object, heap->vm->word);
    return object && !heap->vm->doubts[LAYOUT_MARKS] ? memory_word_or_zero(heap->vm->memory, object)
                                                     : 0;
}

bool oop_seems_locked(const struct java_heap *heap, uint64_t object)
{
    const uint64_t mark = oop_mark(heap, object);
    return object &&
           ((mark & MARK_BITS) != MARK_UNLOCKED || (mark & MARK_BIAS_BITS) == MARK_BIASED);
}

/* oopDesc::forwardee, or 0. A full collection keeps a compact header's
 * class bits, and also sets the same low bits, with no address, to mark an object as live. */
static uint64_t forwarding_address(const struct java_heap *heap, uint64_t object)
{
    uint64_t mark = oop_mark(heap, object);
    if (heap_is_sliding(heap) && heap->header_klass_shift)
        mark &= (UINT64_C(1) << heap->header_klass_shift) - 1;
    return (mark & MARK_BITS) == MARK_FORWARDED ? mark & ~(uint64_t)MARK_BITS : 0;
}

uint64_t oop_identity(struct java_heap *heap, uint64_t object)
{
    const uint64_t copy = heap->gc.motion == GC_COPYING ? forwarding_address(heap, object) : 0;
    return copy ? copy : object;
}

static struct klass *read_klass_pointer(struct java_heap *heap, uint64_t object)
{
    const struct vm *vm = heap->vm;
    const bool in_mark = heap->header_klass_shift;
    const uint64_t place = in_mark ? oop_identity(heap, object) : object + vm->word;
    const size_t width = heap->klasses.enabled && !in_mark ? NARROW_SIZE : vm->word;
    const uint64_t value =
        memory_uint_or_zero(vm->memory, place, width) >> heap->header_klass_shift;
    struct klass *klass = klass_at(
        heap, in_mark || heap->klasses.enabled ? compression_decode(&heap->klasses, value) : value);
    if (klass)
        vouch_for_bytes(vm->target, place, width);
    return klass;
}

struct klass *oop_klass(struct java_heap *heap, uint64_t object)
{
    if (!object)
        return NULL;
    struct recent_object *recent = &heap->recent[object / 8 % ARRAY_SIZE(heap->recent)];
    if (recent->object != object)
        *recent = (struct recent_object){object, read_klass_pointer(heap, object)};
    return recent->klass;
}

/* The copy to read, or 0. */
static uint64_t readable_copy(struct java_heap *heap, uint64_t address)
{
    if (heap_is_sliding(heap) || heap->gc.motion == GC_EVACUATING) {
        const uint64_t copy = forwarding_address(heap, address);
        if (copy)
            address = heap_is_sliding(heap) ? 0 : copy;
    }
    return oop_klass(heap, address) ? address : 0;
}

static uint64_t decode(const struct java_heap *heap, uint64_t value, bool narrow)
{
    if (heap->gc.collector->colours_pointers)
        return zgc_load(&heap->gc.zgc, value);
    return narrow ? compression_decode(&heap->oops, (uint32_t)value) : value;
}

bool oop_peek(const struct java_heap *heap, uint64_t slot, uint64_t *address)
{
    uint64_t value;
    *address = 0;
    if (!slot || !memory_uint(heap->vm->memory, slot, oop_size(heap), &value))
        return false;
    *address = decode(heap, value, heap->oops.enabled);
    return true;
}

uint64_t oop_follow(struct java_heap *heap, uint64_t slot, uint64_t address)
{
    const uint64_t object = readable_copy(heap, address);
    if (object)
        vouch_for_bytes(heap->vm->target, slot, oop_size(heap));
    return object;
}

bool oop_load(struct java_heap *heap, uint64_t slot, uint64_t *object)
{
    uint64_t address;
    const bool readable = oop_peek(heap, slot, &address);
    *object = oop_follow(heap, slot, address);
    return readable && (*object || !address);
}

bool oop_is_handle(const struct java_heap *heap, enum vm_item item)
{
    return vm_has(heap->vm, item) && strcmp(heap->vm->items[item].field.type, "OopHandle") == 0;
}

uint64_t oop_in_vm_field(struct java_heap *heap, enum vm_item item, uint64_t base, bool is_handle)
{
    const uint64_t field = vm_get(heap->vm, item, base);
    const uint64_t value =
        field && is_handle ? memory_word_or_zero(heap->vm->memory, field) : field;
    const uint64_t object = readable_copy(heap, decode(heap, value, false));
    if (object)
        vouch_for_bytes(heap->vm->target, is_handle ? field : vm_at(heap->vm, item, base),
                        heap->vm->word);
    return object;
}

static uint64_t colour_at(struct java_heap *heap, const struct oop_home *home)
{
    return home->chunk ? stack_chunk_colour(heap, home->chunk)
                       : zgc_stack_colour(&heap->gc.zgc, home->vm_thread, home->sp);
}

/* A plain address is from before a relocation, or is a new object's in the same place. The colour
 * of its home tells which. Where that is unknown, it helps that a locked object shows it. */
static uint64_t from_uncoloured(struct java_heap *heap, const struct oop_home *home,
                                uint64_t address, bool locked)
{
    const uint64_t in_place = readable_copy(heap, address);
    for (unsigned generation = 0; generation < ZGC_GENERATIONS; generation++) {
        const uint64_t moved = zgc_moved_to(&heap->gc.zgc, generation, address);
        if (oop_klass(heap, moved) && (!locked || oop_seems_locked(heap, moved)) &&
            zgc_may_be_stale(&heap->gc.zgc, generation, colour_at(heap, home)))
            return moved;
    }
    return in_place;
}

uint64_t oop_from_frame(struct java_heap *heap, const struct oop_home *home, uint64_t value,
                        bool narrow, bool locked)
{
    const uint64_t object =
        value && heap->gc.collector->colours_pointers && !zgc_is_coloured(&heap->gc.zgc, value)
            ? from_uncoloured(heap, home, value, locked)
            : readable_copy(heap, decode(heap, value, narrow));
    if (object)
        vouch_for_value(heap->vm->target, narrow ? (uint32_t)value : value);
    return object;
}

bool oop_array(struct java_heap *heap, uint64_t object, struct java_array *out)
{
    const struct klass *klass = oop_klass(heap, object);
    if (!klass || klass->layout >= 0 || layout_elements(heap->vm, klass->layout) == ELEMENTS_OTHER)
        return false;
    out->data = object + layout_header_size(klass->layout);
    out->element_size = UINT64_C(1) << layout_element_shift(klass->layout);
    return memory_uint(heap->vm->memory, object + oop_header_size(heap), 4, &out->length);
}
