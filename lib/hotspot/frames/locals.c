#include "hotspot/frames/locals.h"

#include "hotspot/frames/variables.h"
#include "hotspot/objects/stack_chunk.h"
#include "hotspot/objects/value_text.h"

/* Half of a vm's allowance, so that values never cost a frame. */
#define MAX_VALUE_EFFORT (256 * MIB)

/* A frame's own words are far fewer, and no stack lies that low. */
enum { MAX_RELATIVE_WORDS = 1 << 17 };
/* Generational ZGC colours even a null, in the low bits. */
enum { MAX_COLOURED_NULL = UINT16_MAX };

struct locals {
    struct variable_finder finder;
    struct value_texts texts;
    bool objects_are_sound;
    uint64_t effort;
    VEC(struct scope_value) slots; /* Scratch space. */
};

/* One call that is being read. */
struct call {
    struct jvm *jvm;
    const struct activation *activation;
    uint64_t first_slot; /* Interpreted: the address of slot 0. The others lie below it. */
    bool knows_fp;       /* Compiled: whether the frame's callee has saved that register. */
};

void locals_begin(struct jvm *jvm)
{
    const bool is_moving = heap_is_moving_in_pause(jvm->heap);
    const bool is_stale = jvm->vm.target->capture.stale_bytes;
    jvm->locals = xmalloc(sizeof *jvm->locals);
    *jvm->locals = (struct locals){
        .finder.jvm = jvm, .texts.heap = jvm->heap, .objects_are_sound = !is_moving && !is_stale};
    if (is_moving)
        diagnostics_warn(jvm->diagnostics, "the collector was moving objects, so --values shows "
                                           "only numbers; capture again");
    else if (is_stale)
        diagnostics_warn(jvm->diagnostics,
                         "some memory was copied before the pause, so --values shows only numbers; "
                         "capture again with a longer --max-pause");
    jvm->diagnostics->incomplete |= is_moving || is_stale;
}

void locals_end(struct locals *locals)
{
    if (!locals)
        return;
    variable_finder_free(&locals->finder);
    value_texts_free(&locals->texts);
    VEC_FREE(&locals->slots);
    free(locals);
}

/* interpreter_frame_locals. In a chunk, and everywhere since JDK 21, it counts words from fp. */
uint64_t locals_first_slot(struct jvm *jvm, uint64_t fp, uint32_t slot_count)
{
    const uint64_t saved = frame_word(jvm, fp, jvm->bcp_slot + 1), word = jvm->vm.word;
    const uint64_t words = saved < MAX_RELATIVE_WORDS ? saved : (saved - fp) / word;
    return words >= SLOT_RETURN_ADDRESS + slot_count && words < MAX_RELATIVE_WORDS
               ? fp + words * word
               : 0;
}

/* A ScopeValue for each slot, or none. */
static void list_slots(struct jvm *jvm, uint64_t list, const struct variable_list *variables)
{
    struct vm_stream stream = {.vm = &jvm->vm, .position = list, .failed = !list};
    if (vm_stream_unsigned(&stream) != variables->slot_count)
        return;
    const uint32_t needed =
        MIN(variables->slot_count, variables->items[variables->count - 1].slot + 2U);
    for (uint32_t slot = 0; slot < needed; slot++)
        VEC_PUSH(&jvm->locals->slots, scope_value_read(&jvm->vm, &stream));
}

static enum value_state read_slot(const struct call *call, uint32_t slot, bool is_reference,
                                  struct scope_value *place, uint64_t *bits)
{
    struct jvm *jvm = call->jvm;
    *place =
        slot < jvm->locals->slots.count ? jvm->locals->slots.items[slot] : (struct scope_value){0};
    if (place->kind == VALUE_OTHER || place->kind == VALUE_UNALLOCATED ||
        is_reference != (place->kind < VALUE_BITS))
        return VALUE_OPTIMIZED_OUT;
    if (!call->knows_fp &&
        (place->kind == VALUE_IN_REGISTER || place->kind == VALUE_BITS_IN_REGISTER))
        return VALUE_OPTIMIZED_OUT;
    return activation_read(jvm, call->activation, *place, bits) ? VALUE_KNOWN : VALUE_UNREADABLE;
}

/* A long or a double is in its second slot. With 32-bit words, the first has its high half. */
static enum value_state read_compiled(const struct call *call, const struct variable *variable,
                                      struct scope_value *place, uint64_t *bits)
{
    const bool is_wide = slot_is_double_width(variable->kind);
    const enum value_state state =
        read_slot(call, variable->slot + is_wide, variable->kind == SLOT_REFERENCE, place, bits);
    if (state != VALUE_KNOWN || !is_wide || !place->narrow)
        return state;
    uint64_t high;
    if (call->jvm->vm.word != NARROW_SIZE ||
        read_slot(call, variable->slot, false, place, &high) != VALUE_KNOWN)
        return VALUE_OPTIMIZED_OUT;
    *bits |= high << 32;
    return VALUE_KNOWN;
}

static enum value_state read_interpreted(const struct call *call, const struct variable *variable,
                                         uint64_t *bits)
{
    const struct vm *vm = &call->jvm->vm;
    const bool is_wide = slot_is_double_width(variable->kind);
    const size_t width = is_wide ? 8 : variable->kind == SLOT_REFERENCE ? vm->word : 4;
    const uint64_t address = call->first_slot - (variable->slot + (uint64_t)is_wide) * vm->word;
    return call->first_slot && memory_uint(vm->memory, address, width, bits) ? VALUE_KNOWN
                                                                             : VALUE_UNREADABLE;
}

static bool is_null(const struct call *call, struct scope_value place, uint64_t bits)
{
    struct java_heap *heap = call->jvm->heap;
    if (bits > UINT32_MAX && place.kind != VALUE_CONSTANT && call->activation->home.chunk &&
        stack_chunk_is_narrow(heap, call->activation->home.chunk))
        return !(uint32_t)bits;
    return bits <= (heap->gc.zgc.generational ? MAX_COLOURED_NULL : 0);
}

/* Generational ZGC mends a frame before it records that it has. If an object has moved from the
 * address and the place is in use again, the frame could mean either. */
static bool is_ambiguous(const struct zgc *zgc, uint64_t bits, uint64_t object)
{
    return zgc->generational && object != bits && !zgc_is_coloured(zgc, bits) &&
           zgc_may_be_in_use(zgc, bits);
}

static void describe_object(const struct call *call, struct scope_value place, uint64_t bits,
                            struct frame_value *out)
{
    struct jvm *jvm = call->jvm;
    const uint64_t object = jvm->locals->objects_are_sound
                                ? activation_object(jvm, call->activation, place, bits, false)
                                : 0;
    if (object && !is_ambiguous(&jvm->heap->gc.zgc, bits, object)) {
        const struct value_text text = value_of_object(&jvm->locals->texts, object);
        out->text = text.text;
        out->class_name = text.class_name;
        out->is_string = text.is_string;
    }
    if (!out->text)
        out->state = VALUE_UNREADABLE;
}

static struct frame_value read_variable(const struct call *call, const struct variable *variable)
{
    struct frame_value value = {variable->name, variable->type, .state = VALUE_OPTIMIZED_OUT};
    struct scope_value place = {.kind = VALUE_ON_STACK};
    uint64_t bits = 0;
    if (variable->is_set)
        value.state = call->activation->monitor_top_slot
                          ? read_interpreted(call, variable, &bits)
                          : read_compiled(call, variable, &place, &bits);
    if (value.state != VALUE_KNOWN)
        return value;
    const bool is_zero = variable->kind == SLOT_REFERENCE ? is_null(call, place, bits) : !bits;
    if (is_zero && !variable->is_live)
        value.state = VALUE_OPTIMIZED_OUT;
    else if (variable->kind != SLOT_REFERENCE)
        value.text = value_of_primitive(call->jvm->vm.names, variable->letter, bits);
    else if (is_zero)
        value.text = "null";
    else
        describe_object(call, place, bits, &value);
    return value;
}

static const struct frame_values *read_variables(const struct call *call,
                                                 const struct variable_list *variables)
{
    struct vm *vm = &call->jvm->vm;
    const size_t size = sizeof(struct frame_values) + variables->count * sizeof(struct frame_value);
    struct frame_values *values = arena_alloc(vm->names, size);
    vm_spend(vm, size);
    for (size_t i = 0; i < variables->count; i++) {
        const struct frame_value value = read_variable(call, &variables->items[i]);
        if (value.state != VALUE_OPTIMIZED_OUT || variables->items[i].is_declared)
            values->items[values->count++] = value;
    }
    return values;
}

void locals_of_call(struct jvm *jvm, const struct activation *activation, const struct frame *frame,
                    const struct frame *callee, const struct site_call *call,
                    struct source_frame *out)
{
    static const struct frame_values none;
    struct locals *locals = jvm->locals;
    const struct method *method = method_at(jvm, call->method);
    if (!method || locals->effort > MAX_VALUE_EFFORT)
        return;
    const uint64_t effort_before = jvm->vm.effort_left;
    const bool is_placed = !call->frame.approximate && !frame->between_calls;
    const struct variable_list *variables =
        variables_at(&locals->finder, method, is_placed ? call->bci : UNKNOWN_BCI);
    struct call reading = {jvm, activation,
                           .knows_fp =
                               frame->chunk || (callee && callee->site && !callee->between_calls)};
    locals->slots.count = 0;
    if (variables->count && activation->monitor_top_slot)
        reading.first_slot = locals_first_slot(jvm, frame->fp, variables->slot_count);
    else if (variables->count && activation->nmethod)
        list_slots(jvm, call->locals, variables);
    out->values = variables->count ? read_variables(&reading, variables) : &none;
    locals->effort += effort_before - jvm->vm.effort_left;
    if (locals->effort > MAX_VALUE_EFFORT) {
        diagnostics_warn(jvm->diagnostics,
                         "the limit on values was reached; later frames show none");
        jvm->diagnostics->incomplete = true;
    }
}
