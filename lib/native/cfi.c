#include "native/cfi.h"

#include "native/cfi_source.h"
#include "native/debug_file.h"
#include "target/frame_index.h"

enum { X86_64_RBX = 3 };

struct cfi_call {
    const struct target *target;
    const struct cfi_rule *rule;
    uint64_t address;
    const struct registers *frame;
    struct registers *caller;
    bool is_first, stepped;
};

static pid_t no_next_thread(Dwfl *dwfl, void *native, void **thread)
{
    (void)dwfl, (void)native, (void)thread;
    return 0;
}

static bool get_thread(Dwfl *dwfl, pid_t tid, void *native, void **thread)
{
    (void)dwfl, (void)tid;
    *thread = ((struct native *)native)->cfi_call;
    return true;
}

static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *out, void *native)
{
    (void)dwfl;
    return memory_word(&((const struct native *)native)->target->memory, address, out);
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
    const struct cfi_call *call = context;
    const struct arch *arch = call->target->arch;
    for (int i = 0; i < arch->register_count; i++)
        if (registers_has(call->frame, (unsigned)i))
            dwfl_thread_state_registers(thread, i, 1, &call->frame->values[i]);
    /* The rules of a PLT compute with the pc, whose number follows the general registers. */
    if (!arch->has_link_register)
        dwfl_thread_state_registers(thread, arch->register_count, 1, &call->frame->pc);
    dwfl_thread_state_register_pc(thread, call->address);
    return true;
}

void cfi_close(struct library *library)
{
    for (size_t i = 0; i < ARRAY_SIZE(library->cfi); i++)
        cfi_source_close(library->cfi[i]);
}

static struct cfi_source *source_of(struct library *library, enum cfi_origin origin)
{
    static const Dwfl_Thread_Callbacks THREADS = {.next_thread = no_next_thread,
                                                  .get_thread = get_thread,
                                                  .memory_read = read_word,
                                                  .set_initial_registers = set_registers};
    if (origin == library->cfi_tried) {
        library->cfi_tried++;
        library->cfi[origin] = cfi_source_open(
            library,
            origin == CFI_DEBUG_FILE ? debug_file_of(library) : library_best_image(library),
            origin == CFI_EH_FRAME, &THREADS);
    }
    return library->cfi[origin];
}

enum saving { SAVED, SAME_VALUE, UNDEFINED };

static enum saving saving_of(Dwarf_Frame *frame, int number)
{
    Dwarf_Op storage[3], *operations = NULL;
    size_t count = 0;
    if (dwarf_frame_register(frame, number, storage, &operations, &count) != 0 || count)
        return SAVED;
    return operations ? UNDEFINED : SAME_VALUE;
}

const struct cfi_rule *cfi_rule_at(struct library *library, uint64_t address)
{
    struct native *native = library->native;
    struct cfi_rule *rule = addrmap_find(&native->rules, address);
    if (rule)
        return rule;
    rule = addrmap_add(&native->rules, address, sizeof *rule);
    AUTO_FREE Dwarf_Frame *frame = NULL;
    for (enum cfi_origin origin = 0; origin < CFI_ORIGIN_COUNT && !frame; origin++) {
        rule->source = source_of(library, origin);
        frame = cfi_source_find(rule->source, address);
    }
    const struct arch *arch = native->target->arch;
    bool is_signal_frame = false;
    const int return_register = dwarf_frame_info(frame, NULL, NULL, &is_signal_frame);
    if (!frame || return_register < 0 || return_register >= MAX_REGISTERS)
        return rule;
    const enum saving return_address = saving_of(frame, return_register);
    /* Where no register holds it, a return address that stays the same would repeat the frame. */
    if (return_address == SAME_VALUE && return_register >= arch->register_count)
        return rule;
    rule->found = true;
    rule->is_signal_frame = is_signal_frame;
    rule->is_outermost = return_address == UNDEFINED;
    rule->keeps_rbx = arch->id == ARCH_X86_64 && saving_of(frame, X86_64_RBX) == UNDEFINED;
    return rule;
}

static int take_caller(Dwfl_Frame *frame, void *context)
{
    struct cfi_call *call = context;
    if (call->is_first) {
        call->is_first = false;
        return DWARF_CB_OK;
    }
    const struct arch *arch = call->target->arch;
    const uint32_t wanted =
        call->rule->is_signal_frame ? UINT32_MAX : arch->callee_saved | UINT32_C(1) << arch->sp;
    call->stepped = dwfl_frame_pc(frame, &call->caller->pc, NULL);
    for (unsigned i = 0; i < arch->register_count; i++) {
        Dwarf_Word value = call->frame->values[i];
        if (i == X86_64_RBX && call->rule->keeps_rbx
                ? registers_has(call->frame, i)
                : wanted >> i & 1 && !dwfl_frame_reg(frame, i, &value))
            registers_set(call->caller, i, value);
    }
    return DWARF_CB_ABORT;
}

bool cfi_step(struct library *library, uint64_t address, const struct registers *frame,
              struct registers *caller)
{
    struct native *native = library->native;
    struct cfi_call call = {
        native->target, cfi_rule_at(library, address), address, frame, caller, true, false};
    *caller = (struct registers){0};
    if (!call.rule->found)
        return false;
    native->cfi_call = &call;
    dwfl_getthread_frames(cfi_source_dwfl(call.rule->source), 1, take_caller, &call);
    native->cfi_call = NULL;
    return call.stepped && registers_has(caller, native->target->arch->sp);
}

bool cfi_starts_between(struct library *library, uint64_t low, uint64_t high)
{
    const struct elf_image *image = library_best_image(library);
    const struct frame_index index = image ? frame_index_of(&image->elf) : (struct frame_index){0};
    const uint64_t bias = library->module->bias;
    struct frame_index_entry entry;
    return !index.count ||
           (frame_index_find(&index, high - bias, &entry) && entry.start + bias > low);
}
