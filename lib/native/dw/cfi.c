/* Checking all of libjvm's records would take longer than a report, and libdw does not tell which
 * record it is going to run. So the FDE is found here and checked, and libdwfl gets a module that
 * holds that one function. */
#include "native/dw/cfi.h"

#include "elf/elf_file.h"
#include "native/compressed.h"
#include "native/dw/elf_view.h"

#include <elfutils/libdwfl.h>

enum {
    X86_64_RBX = 3,
    MAX_OPEN_BYTES = 32 * MIB,
    BYTES_OF_A_SESSION = 8 * KIB, /* What libdwfl keeps for a function, besides its records. */
    INDEX_GROWTH = 4,             /* An index and its sorting, against the size of the records. */
};

/* In the order in which they are asked for a rule. */
enum cfi_origin { CFI_EH_FRAME, CFI_DEBUG_FRAME, CFI_DEBUG_FILE, CFI_ORIGIN_COUNT };

struct cfi_table {
    bool is_loaded;
    struct cfi_records records;
    struct frame_index linked;               /* From .eh_frame_hdr. */
    VEC(struct frame_index_entry) collected; /* The same, for a section that has no index. */
};

/* libdwfl with one function. */
struct session {
    char *file;
    Elf *elf;
    Dwfl *dwfl;
    Dwarf_CFI *cfi; /* NULL if libdw refused it. */
};

struct cfi_call {
    const struct target *target;
    const struct cfi_rule *rule;
    uint64_t address;
    const struct registers *frame;
    struct registers *caller;
    bool is_first, stepped;
};

struct cfi {
    struct cfi_table (*tables)[CFI_ORIGIN_COUNT]; /* For each module. */
    size_t module_count;
    struct addrmap rules;    /* By address. */
    struct addrmap by_start; /* The sessions, by the address of their function. */
    VEC(struct session *) sessions;
    size_t open_bytes;
    struct cfi_call *call; /* The step under way. */
};

struct cfi *cfi_open(size_t module_count)
{
    struct cfi *cfi = xcalloc(1, sizeof *cfi);
    cfi->tables = xcalloc(module_count + 1, sizeof *cfi->tables);
    cfi->module_count = module_count;
    return cfi;
}

static void close_sessions(struct cfi *cfi)
{
    VEC_EACH (session, &cfi->sessions) {
        dwfl_end((*session)->dwfl);
        elf_end((*session)->elf);
        free((*session)->file);
    }
    VEC_FREE(&cfi->sessions);
    addrmap_free(&cfi->by_start);
    cfi->by_start = (struct addrmap){0};
    cfi->open_bytes = 0;
}

void cfi_close(struct cfi *cfi)
{
    close_sessions(cfi);
    addrmap_free(&cfi->rules);
    for (size_t i = 0; i < cfi->module_count; i++)
        for (size_t origin = 0; origin < CFI_ORIGIN_COUNT; origin++)
            VEC_FREE(&cfi->tables[i][origin].collected);
    free(cfi->tables);
    free(cfi);
}

static void load_table(struct native_module *module, enum cfi_origin origin,
                       struct cfi_table *table)
{
    const struct elf_image *image = origin == CFI_DEBUG_FILE ? native_module_debug_file(module)
                                                             : native_module_best_image(module);
    const bool is_eh = origin == CFI_EH_FRAME;
    const struct elf_section *section = is_eh ? elf_image_section(image, ".eh_frame")
                                              : compressed_find_section(image, ".debug_frame");
    table->is_loaded = true;
    if (!section)
        return;
    table->records = (struct cfi_records){compressed_contents(module, image, section),
                                          is_eh ? section->address : 0, is_eh,
                                          module->native->target->arch->word_size};
    if (is_eh)
        table->linked = frame_index_of(&image->elf);
    if (table->linked.count ||
        !native_module_reserve(module, section->name, INDEX_GROWTH * table->records.bytes.size))
        return;
    struct cfi_function function;
    for (uint64_t at = 0, next; (next = cfi_records_read(&table->records, at, &function));
         at = next)
        if (function.size)
            VEC_PUSH(&table->collected,
                     (struct frame_index_entry){function.start, table->records.address + at});
    VEC_SORT(&table->collected, compare_u64_items);
}

/* `address` is one of the file. */
static bool find_function(const struct cfi_table *table, uint64_t address, struct cfi_function *out)
{
    struct frame_index_entry entry;
    const size_t below = VEC_COUNT_UP_TO(&table->collected, start, address);
    if (below)
        entry = table->collected.items[below - 1];
    else if (!frame_index_find(&table->linked, address, &entry))
        return false;
    cfi_records_read(&table->records, entry.record - table->records.address, out);
    return address - out->start < out->size;
}

static int find_elf(Dwfl_Module *reported, void **slot, const char *name, Dwarf_Addr base,
                    char **path, Elf **elf)
{
    (void)reported, (void)name, (void)base, (void)path;
    *elf = elf_begin(-1, ELF_C_READ, *slot); /* One more reference. */
    return -1;
}

static int find_no_debug_file(Dwfl_Module *reported, void **slot, const char *name, Dwarf_Addr base,
                              const char *file, const char *link, GElf_Word checksum, char **path)
{
    (void)reported, (void)slot, (void)name, (void)base, (void)file, (void)link, (void)checksum,
        (void)path;
    return -1;
}

static pid_t no_next_thread(Dwfl *dwfl, void *cfi, void **thread)
{
    (void)dwfl, (void)cfi, (void)thread;
    return 0;
}

static bool get_thread(Dwfl *dwfl, pid_t tid, void *cfi, void **thread)
{
    (void)dwfl, (void)tid;
    *thread = ((struct cfi *)cfi)->call;
    return true;
}

static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *out, void *cfi)
{
    (void)dwfl;
    return memory_word(&((const struct cfi *)cfi)->call->target->memory, address, out);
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

static Dwarf_CFI *attach(const struct native_module *module, const struct session *session)
{
    static const Dwfl_Thread_Callbacks THREADS = {.next_thread = no_next_thread,
                                                  .get_thread = get_thread,
                                                  .memory_read = read_word,
                                                  .set_initial_registers = set_registers};
    Dwfl_Module *reported =
        dwfl_report_module(session->dwfl, "", module->mapped->start, module->mapped->end);
    void **slot;
    Dwarf_Addr bias;
    if (!reported)
        return NULL;
    dwfl_module_info(reported, &slot, NULL, NULL, NULL, NULL, NULL, NULL);
    *slot = session->elf;
    dwfl_report_end(session->dwfl, NULL, NULL);
    return dwfl_attach_state(session->dwfl, session->elf, 1, &THREADS, module->native->cfi)
               ? dwfl_module_eh_cfi(reported, &bias)
               : NULL;
}

static const struct session *session_of(struct native_module *module, const struct cfi_rule *rule)
{
    static const Dwfl_Callbacks FILES = {.find_elf = find_elf,
                                         .find_debuginfo = find_no_debug_file};
    struct cfi *cfi = module->native->cfi;
    struct session *session = addrmap_find(&cfi->by_start, rule->function_start);
    if (session)
        return session;
    if (cfi->open_bytes > MAX_OPEN_BYTES)
        close_sessions(cfi);
    session = addrmap_add(&cfi->by_start, rule->function_start, sizeof *session);
    VEC_PUSH(&cfi->sessions, session);
    const struct cfi_function *function = &rule->function;
    /* The FDE keeps its address, from which it counts that of its code. */
    struct view_section section = {".eh_frame", function->fde_address - function->cie.size,
                                   .size = function->cie.size + function->fde.size};
    size_t size;
    session->file =
        elf_view_create(module->native->target->arch, module->mapped, &section, 1, &size);
    cfi_function_copy(function, section.bytes);
    cfi->open_bytes += BYTES_OF_A_SESSION + size;
    session->elf = elf_memory(session->file, size);
    session->dwfl = dwfl_begin(&FILES);
    if (session->elf && session->dwfl)
        session->cfi = attach(module, session);
    return session;
}

/* The rules at the target's address, which the caller frees; or NULL. */
static Dwarf_Frame *find_frame(struct native_module *module, enum cfi_origin origin,
                               uint64_t address, struct cfi_rule *rule)
{
    const struct native *native = module->native;
    struct cfi_table *table = &native->cfi->tables[module - native->modules][origin];
    const uint64_t bias = module->mapped->bias;
    if (!table->is_loaded)
        load_table(module, origin, table);
    if (!find_function(table, address - bias, &rule->function) ||
        !native_module_spend(module, "unwind data", rule->function.fde.size) ||
        !cfi_function_is_sound(&rule->function, &rule->effort) ||
        !native_module_spend(module, "unwind data", rule->effort))
        return NULL;
    rule->function_start = rule->function.start + bias;
    Dwarf_CFI *cfi = session_of(module, rule)->cfi;
    Dwarf_Frame *frame;
    return dwarf_cfi_addrframe(cfi, address - bias, &frame) == 0 ? frame : NULL;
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

const struct cfi_rule *cfi_rule_at(struct native_module *module, uint64_t address)
{
    struct addrmap *rules = &module->native->cfi->rules;
    struct cfi_rule *rule = addrmap_find(rules, address);
    if (rule)
        return rule;
    rule = addrmap_add(rules, address, sizeof *rule);
    AUTO_FREE Dwarf_Frame *frame = NULL;
    for (enum cfi_origin origin = 0; origin < CFI_ORIGIN_COUNT && !frame; origin++)
        frame = find_frame(module, origin, address, rule);
    const struct arch *arch = module->native->target->arch;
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

bool cfi_step(struct native_module *module, uint64_t address, const struct registers *frame,
              struct registers *caller)
{
    struct native *native = module->native;
    struct cfi_call call = {
        native->target, cfi_rule_at(module, address), address, frame, caller, true, false};
    *caller = (struct registers){0};
    if (!call.rule->found || !native_module_spend(module, "unwind data", call.rule->effort))
        return false;
    Dwfl *dwfl = session_of(module, call.rule)->dwfl;
    native->cfi->call = &call;
    dwfl_getthread_frames(dwfl, 1, take_caller, &call);
    native->cfi->call = NULL;
    return call.stepped && registers_has(caller, native->target->arch->sp);
}
