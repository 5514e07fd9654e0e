#include "native/cfi.h"

#include "native/debug_file.h"
#include "native/dwarf_sections.h"

struct cfi_call {
    const struct target *target;
    const struct cfi_rule *rule;
    uint64_t address;
    const struct registers *frame;
    struct registers *caller;
    bool is_first, stepped;
};

static int find_elf(Dwfl_Module *module, void **slot, const char *name, Dwarf_Addr base,
                    char **path, Elf **elf)
{
    (void)module, (void)name, (void)base, (void)path;
    const struct cfi_session *session = *slot;
    *elf = elf_begin(-1, ELF_C_READ, session->file->elf); /* One more reference. */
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

static bool open_session(struct library *library, struct cfi_session *session,
                         const struct opened_elf *file)
{
    static const Dwfl_Callbacks FILES = {.find_elf = find_elf,
                                         .find_debuginfo = find_no_debug_file};
    static const Dwfl_Thread_Callbacks THREADS = {.next_thread = no_next_thread,
                                                  .get_thread = get_thread,
                                                  .memory_read = read_word,
                                                  .set_initial_registers = set_registers};
    if (session->tried)
        return session->module != NULL;
    *session = (struct cfi_session){.tried = true, .file = file};
    const struct module *module = library->module;
    const struct elf_segment *first = file ? elf_file_segment(&file->parts, PT_LOAD) : NULL;
    if (!first || file->parts.header.machine != library->native->target->arch->elf_machine ||
        !(session->dwfl = dwfl_begin(&FILES)))
        return false;
    /* libdwfl takes a module's start for the aligned address of its first segment. */
    Dwfl_Module *reported =
        dwfl_report_module(session->dwfl, module->path,
                           module->bias + (first->address & -first->alignment), module->end);
    void **slot;
    if (!reported)
        return false;
    dwfl_module_info(reported, &slot, NULL, NULL, NULL, NULL, NULL, NULL);
    *slot = session;
    dwfl_report_end(session->dwfl, NULL, NULL);
    if (dwfl_attach_state(session->dwfl, file->elf, 1, &THREADS, library->native))
        session->module = reported;
    return session->module != NULL;
}

void cfi_close(struct library *library)
{
    dwfl_end(library->own_cfi.dwfl);
    dwfl_end(library->debug_cfi.dwfl);
}

static Dwarf_Frame *find_in_session(struct native *native, const struct cfi_session *session,
                                    uint64_t address)
{
    Dwarf_Frame *frame;
    Dwarf_Addr bias;
    Dwarf_CFI *cfi = dwfl_module_eh_cfi(session->module, &bias);
    if (cfi && dwarf_cfi_addrframe(cfi, address - bias, &frame) == 0)
        return frame;
    if (!opened_elf_has_dwarf(session->file, "frame"))
        return NULL;
    dwarf_sections_prepare(session->file, &native->arena);
    cfi = dwfl_module_dwarf_cfi(session->module, &bias);
    return cfi && dwarf_cfi_addrframe(cfi, address - bias, &frame) == 0 ? frame : NULL;
}

static Dwarf_Frame *find_frame(struct library *library, uint64_t address, struct cfi_rule *rule)
{
    rule->session = &library->own_cfi;
    Dwarf_Frame *frame = open_session(library, rule->session, library_best_image(library))
                             ? find_in_session(library->native, rule->session, address)
                             : NULL;
    if (frame || !opened_elf_has_dwarf(debug_file_of(library), "frame"))
        return frame;
    rule->session = &library->debug_cfi;
    return open_session(library, rule->session, debug_file_of(library))
               ? find_in_session(library->native, rule->session, address)
               : NULL;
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
    AUTO_FREE Dwarf_Frame *frame = find_frame(library, address, rule);
    bool is_signal_frame = false;
    const int return_register = dwarf_frame_info(frame, NULL, NULL, &is_signal_frame);
    if (!frame || return_register < 0 || return_register >= MAX_REGISTERS)
        return rule;
    rule->found = true;
    rule->is_signal_frame = is_signal_frame;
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
    if (!call.rule->found || !call.rule->session->dwfl)
        return false;
    native->cfi_call = &call;
    dwfl_getthread_frames(call.rule->session->dwfl, 1, take_caller, &call);
    native->cfi_call = NULL;
    return call.stepped && registers_has(caller, native->target->arch->sp);
}

bool cfi_starts_between(struct library *library, uint64_t low, uint64_t high)
{
    enum { HEADER_SIZE = 12, ENTRY_SIZE = 8 };
    const struct elf_section *index =
        opened_elf_section(library_best_image(library), ".eh_frame_hdr");
    if (!index || index->size < HEADER_SIZE || span_uint(index->bytes, 0, 4) != USUAL_EH_FRAME_HDR)
        return true;
    const uint64_t base = library->module->bias + index->address;
    for (size_t first = 0, end = (index->size - HEADER_SIZE) / ENTRY_SIZE; first < end;) {
        const size_t middle = first + (end - first) / 2;
        const uint64_t offset = span_uint(index->bytes, HEADER_SIZE + middle * ENTRY_SIZE, 4);
        const uint64_t start = base + (uint64_t)sign_extend(offset, 4);
        if (start <= low)
            first = middle + 1;
        else if (start > high)
            end = middle;
        else
            return true;
    }
    return false;
}
