/* A VM_Operation (runtime/vmOperation.hpp) has no field that says what it is. But each subclass
 * overrides the virtual function `type`, whose symbol has the class's name. */
#include "stacks/vm_operation.h"

#include "process/vouch.h"

enum { VTABLE_SLOTS = 12 };

static const char *class_of_type_function(struct arena *arena, const char *function)
{
    const char *end = function && starts_with(function, "VM_") ? strstr(function, "::type(") : NULL;
    if (!end)
        return NULL;
    function += strlen("VM_");
    return arena_printf(arena, "%.*s", (int)(end - function), function);
}

static const char *name_operation(struct vm *vm, const struct unwinder *unwinder,
                                  struct arena *arena)
{
    const uint64_t operation = vm_get(vm, VM_OPERATION, 0);
    const uint64_t vtable = operation ? memory_word_or_zero(vm->memory, operation) : 0;
    const char *name = NULL;
    frame_list frames = {0};
    for (uint64_t slot = 0; vtable && !name && slot < VTABLE_SLOTS; slot++) {
        const uint64_t code = memory_word_or_zero(vm->memory, vtable + slot * vm->word);
        if (!code || !unwinder)
            continue;
        unwinder->describe(unwinder->self, code, true, false, arena, &frames);
        const struct source_frame *frame = &frames.items[frames.count - 1];
        name = frame->offset ? NULL : class_of_type_function(arena, frame->function);
    }
    VEC_FREE(&frames);
    return name;
}

/* The JVM's uptime when the safepoint began; 0 if unknown. */
static uint64_t began_ms(struct vm *vm)
{
    const uint64_t began = vm_get(vm, SAFEPOINT_BEGAN, 0), start = vm_get(vm, JVM_BEGAN, 0);
    static const enum vm_item CLOCKS[] = {SAFEPOINT_BEGAN, JVM_BEGAN, SAFEPOINT_STAMP};
    for (size_t i = 0; i < ARRAY_SIZE(CLOCKS); i++)
        if (vm_has(vm, CLOCKS[i]))
            vouch_for_bytes(vm->target, vm_at(vm, CLOCKS[i], 0), vm->items[CLOCKS[i]].field.width);
    if (began)
        return start && start < began ? (began - start) / NS_PER_MS : 0;
    return vm_get(vm, SAFEPOINT_STAMP, 0) / NS_PER_MS;
}

void vm_operation_describe(struct vm *vm, const struct unwinder *unwinder, struct report *report)
{
    struct report_jvm *jvm = &report->jvm;
    if (!report_in_safepoint(jvm) && !jvm->collecting)
        return;
    jvm->collector.operation = name_operation(vm, unwinder, &report->arena);
    const uint64_t began = began_ms(vm);
    jvm->collector.knows_safepoint_age = began && jvm->vitals.knows_uptime;
    if (jvm->collector.knows_safepoint_age)
        jvm->collector.safepoint_ms = jvm->vitals.uptime_ms - MIN(began, jvm->vitals.uptime_ms);
}
