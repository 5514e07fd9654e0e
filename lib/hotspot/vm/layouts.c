#include "hotspot/vm/layouts.h"

#include "hotspot/vm/java_abi.h"
#include "hotspot/vm/vm.h"

enum { NEWEST_KNOWN_JDK = 28 };

static const struct {
    enum vm_layout layout;
    enum vm_item item;
    int64_t value;
} EXPECTED[] = {
    {LAYOUT_MARKS, MARK_LOCK_MASK, MARK_BITS},
    {LAYOUT_MARKS, MARK_LOCKED_VALUE, MARK_STACK_LOCKED},
    {LAYOUT_MARKS, MARK_UNLOCKED_VALUE, MARK_UNLOCKED},
    {LAYOUT_MARKS, MARK_MONITOR_VALUE, MARK_INFLATED},
    {LAYOUT_MARKS, MARK_MARKED_VALUE, MARK_FORWARDED},
    {LAYOUT_ARRAYS, ARRAY_HEADER_SHIFT, LAYOUT_HEADER_SHIFT},
    {LAYOUT_ARRAYS, ARRAY_ELEMENT_SHIFT, 0},
    {LAYOUT_FRAMES, FRAME_SENDER_SP_SLOT, SLOT_SENDER_SP},
    {LAYOUT_FRAMES, FRAME_LAST_SP_SLOT, SLOT_LAST_SP},
};

static const struct {
    const char *what, *cost;
} DOUBTS[LAYOUT_COUNT] = {
    [LAYOUT_FIELDS] = {"tables of fields", "Java names, states and deadlocks are left out"},
    [LAYOUT_SOME_FIELDS] = {"tables of some fields", "waits and deadlocks may be missing"},
    [LAYOUT_MARKS] = {"object headers", "the locks of running threads may be missing"},
    [LAYOUT_ARRAYS] = {"arrays", "Java names and virtual threads are left out"},
    [LAYOUT_FLAT_ARRAYS] = {"arrays of value objects", "what only they refer to is not counted"},
    [LAYOUT_FRAMES] = {"frames", "Java frames are left out"},
    [LAYOUT_THREAD_STATES] = {"thread states", "what some threads are executing is unknown"},
};

void vm_check_constants(struct vm *vm)
{
    for (size_t i = 0; i < ARRAY_SIZE(EXPECTED); i++) {
        const uint64_t value = (uint64_t)EXPECTED[i].value;
        vm->doubts[EXPECTED[i].layout] |= vm_value_or(vm, EXPECTED[i].item, value) != value;
    }
}

void vm_warn_of_doubts(const struct vm *vm, struct diagnostics *diagnostics)
{
    if (vm->release > NEWEST_KNOWN_JDK)
        diagnostics_warn(diagnostics,
                         "JDK %" PRIu64 " is newer than any that this corestack was tested with "
                         "(%d); what fails its checks is left out",
                         vm->release, NEWEST_KNOWN_JDK);
    for (enum vm_layout layout = 0; layout < LAYOUT_COUNT; layout++) {
        if (!vm->doubts[layout])
            continue;
        diagnostics_warn(diagnostics,
                         "this JVM's %s are damaged, or in a form that needs a newer corestack; %s",
                         DOUBTS[layout].what, DOUBTS[layout].cost);
        diagnostics->incomplete = true;
    }
}
