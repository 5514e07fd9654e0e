#include "native/cfi.h"

struct cfi_call {
    const struct target *target;
    const struct cfi_rule *rule;
    uint64_t address;
    const struct registers *frame;
    struct registers *caller;
    bool is_first, stepped;
};

static struct library *library_of(Dwfl_Module *module)
{
    void **slot;
    dwfl_module_info(module, &slot, NULL, NULL, NULL, NULL, NULL, NULL);
    return *slot;
}

static int find_elf(Dwfl_Module *module, void **slot, const char *name, Dwarf_Addr base,
                    char **path, Elf **elf)
{
    (void)slot, (void)name, (void)base, (void)path;
    const struct span bytes = library_best_image(library_of(module))->bytes;
    *elf = elf_memory((char *)bytes.data, bytes.size);
    return -1;
}

static int find_no_debug_file(Dwfl_Module *module, void **slot, const char *name, Dwarf_Addr base,
                              const char *file, const char *link, GElf_Word checksum, char **path)
{
    (void)module, (void)slot, (void)name, (void)base, (void)file, (void)link, (void)checksum,
        (void)path;
    return -1;
}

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
    /* The rules of a PLT compute with the pc. */
    if (!arch->has_link_register)
        dwfl_thread_state_registers(thread, call->rule->return_register, 1, &call->frame->pc);
    dwfl_thread_state_register_pc(thread, call->address);
    return true;
}

/* libdwfl takes a module's start for the aligned address of its first segment. */
static uint64_t first_segment(Elf *elf)
{
    GElf_Phdr segment;
    for (int i = 0; i < PN_XNUM && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            return segment.p_vaddr & -segment.p_align;
    return 0;
}

bool cfi_open(struct library *library)
{
    static const Dwfl_Callbacks FILES = {.find_elf = find_elf,
                                         .find_debuginfo = find_no_debug_file};
    static const Dwfl_Thread_Callbacks THREADS = {.next_thread = no_next_thread,
                                                  .get_thread = get_thread,
                                                  .memory_read = read_word,
                                                  .set_initial_registers = set_registers};
    if (library->has_cfi_session)
        return library->dwfl_module != NULL;
    library->has_cfi_session = true;
    const struct module *module = library->module;
    const struct opened_elf *image = library_best_image(library);
    if (!image || !(library->dwfl = dwfl_begin(&FILES)))
        return false;
    Dwfl_Module *reported = dwfl_report_module(
        library->dwfl, module->path, module->bias + first_segment(image->elf), module->end);
    void **slot;
    if (!reported)
        return false;
    dwfl_module_info(reported, &slot, NULL, NULL, NULL, NULL, NULL, NULL);
    *slot = library;
    dwfl_report_end(library->dwfl, NULL, NULL);
    library->has_debug_frame = opened_elf_section(image, ".debug_frame") != NULL;
    if (dwfl_attach_state(library->dwfl, image->elf, 1, &THREADS, library->native))
        library->dwfl_module = reported;
    return library->dwfl_module != NULL;
}

static Dwarf_Frame *find_frame(struct library *library, uint64_t address)
{
    Dwarf_Frame *frame;
    Dwarf_Addr bias;
    Dwarf_CFI *cfi = dwfl_module_eh_cfi(library->dwfl_module, &bias);
    if (cfi && dwarf_cfi_addrframe(cfi, address - bias, &frame) == 0)
        return frame;
    cfi = library->has_debug_frame ? dwfl_module_dwarf_cfi(library->dwfl_module, &bias) : NULL;
    return cfi && dwarf_cfi_addrframe(cfi, address - bias, &frame) == 0 ? frame : NULL;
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
    AUTO_FREE Dwarf_Frame *frame = cfi_open(library) ? find_frame(library, address) : NULL;
    const int return_register = dwarf_frame_info(frame, NULL, NULL, &rule->is_signal_frame);
    if (return_register < 0 || return_register >= MAX_REGISTERS)
        return rule;
    rule->found = true;
    rule->return_register = (uint8_t)return_register;
    rule->is_outermost = saving_of(frame, return_register) == UNDEFINED;
    for (int i = 0; i < MAX_REGISTERS; i++)
        if (native->target->arch->callee_saved >> i & 1 && saving_of(frame, i) != SAVED)
            rule->untouched |= UINT32_C(1) << i;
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
        /* libdwfl's defaults for x86-64 lose rbx. */
        if (call->rule->untouched >> i & 1 ? registers_has(call->frame, i)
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
    native->cfi_call = &call;
    dwfl_getthread_frames(library->dwfl, 1, take_caller, &call);
    native->cfi_call = NULL;
    return call.stepped && registers_has(caller, native->target->arch->sp);
}
