/* Unwinding, names and limits, on a module and a stack that are built here. */
#include "base/sandbox.h"
#include "native/dw/elf_view.h"
#include "native/native.h"
#include "process/module_list.h"
#include "run.h"

#include <dwarf.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

enum { BASE = 0x100000, CODE = 0x8000, MODULE_SIZE = 0x10000, STACK = 0x200000, CALLER = 0xf000 };
enum { RBX = 3, RBP = 6, RSP = 7, RIP = 16, FUNCTION_SIZE = 0x10 };

#define BYTES(...) ((struct span){(const uint8_t[]){__VA_ARGS__}, sizeof(uint8_t[]){__VA_ARGS__}})

static uint64_t stack[8];
static byte_buffer records, symbols, strings;
static struct span file;
static struct target *target;
static struct unwinder *unwinder;
static struct arena names;

/* Function `index` is at CODE + index * FUNCTION_SIZE. The CIE at offset 0 describes its entry. */
static void add_fde(uint64_t index, struct span instructions)
{
    if (!records.count) {
        const struct span cie = BYTES(14, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0x78, RIP, DW_CFA_def_cfa,
                                      RSP, 8, DW_CFA_offset + RIP, 1);
        byte_buffer_append(&records, cie.data, cie.size);
    }
    put_uint(&records, 20 + instructions.size, 4);
    put_uint(&records, records.count, 4);
    put_uint(&records, CODE + index * FUNCTION_SIZE, 8);
    put_uint(&records, FUNCTION_SIZE, 8);
    byte_buffer_append(&records, instructions.data, instructions.size);
}

static void add_symbol(uint64_t index, const char *name, uint64_t size, int binding)
{
    put_uint(&strings, 0, 1);
    const Elf64_Sym symbol = {.st_name = (uint32_t)strings.count,
                              .st_info = (uint8_t)ELF64_ST_INFO(binding, STT_FUNC),
                              .st_shndx = 2,
                              .st_value = CODE + index * FUNCTION_SIZE,
                              .st_size = size};
    byte_buffer_append(&symbols, &symbol, sizeof symbol);
    byte_buffer_append(&strings, name, strlen(name) + 1);
}

/* Of the module, only the headers are in memory. */
static size_t read_memory(void *unused, uint64_t address, void *out, size_t size)
{
    (void)unused;
    const struct span from = address >= STACK ? (struct span){(const uint8_t *)stack, sizeof stack}
                                              : (struct span){file.data, MIN(file.size, CODE)};
    const uint64_t offset = address - (address >= STACK ? STACK : BASE);
    if (offset >= from.size)
        return 0;
    memcpy(out, from.data + offset, MIN(size, from.size - offset));
    return MIN(size, from.size - offset);
}

static int open_file(void *unused, const struct mapping *mapping)
{
    (void)unused, (void)mapping;
    const int fd = memfd_create("module", 0);
    ck_assert(write(fd, file.data, file.size) == (ssize_t)file.size);
    return fd;
}

static void open_module(void)
{
    target = xcalloc(1, sizeof *target);
    target->arch = arch_find(EM_X86_64, ELFCLASS64);
    target->page_size = 4096;
    target->memory = (struct memory){read_memory, NULL, 8};
    const byte_buffer *const contents[] = {&strings, &records, &symbols, &strings};
    struct view_section sections[] = {
        {.name = ".text"}, {.name = ".eh_frame"}, {.name = ".symtab"}, {.name = ".strtab"}};
    put_uint(&strings, 0, 1);
    for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
        sections[i].size = contents[i]->count;
    char *bytes = elf_view_create(target->arch, &(struct module){.end = MODULE_SIZE}, sections,
                                  ARRAY_SIZE(sections), &file.size);
    file.data = (const uint8_t *)bytes;
    for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
        if (sections[i].size)
            memcpy(sections[i].bytes, contents[i]->items, sections[i].size);
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)bytes;
    Elf64_Phdr *load = (Elf64_Phdr *)(bytes + header->e_phoff);
    Elf64_Shdr *text = (Elf64_Shdr *)(bytes + header->e_shoff) + 2;
    load->p_flags = PF_R | PF_X;
    load->p_filesz = MIN(file.size, CODE);
    text->sh_flags = SHF_ALLOC | SHF_EXECINSTR;
    text[2].sh_type = SHT_SYMTAB;
    text[2].sh_entsize = sizeof(Elf64_Sym);
    text[2].sh_link = 5;
    text[3].sh_type = SHT_STRTAB;
    VEC_PUSH(&target->mappings, (struct mapping){.start = BASE,
                                                 .end = BASE + MODULE_SIZE,
                                                 .path = "/built.so",
                                                 .executable = true});
    modules_discover(target, &(struct module_sources){target->memory, .open_mapped = open_file});
    ck_assert_uint_eq(target->modules.count, 1);
    unwinder = native_open(target, &(struct native_options){0});
}

static uint64_t pc_in(uint64_t index)
{
    return BASE + CODE + index * FUNCTION_SIZE + 8;
}

static struct unwind_step step_from(uint64_t index)
{
    struct registers frame = {.pc = pc_in(index)};
    registers_set(&frame, RSP, STACK);
    registers_set(&frame, RBX, 42);
    struct unwind_step step;
    unwinder->step(unwinder->self, &frame, false, &step);
    return step;
}

static const char *name_in(uint64_t index)
{
    frame_list frames = {0};
    unwinder->describe(unwinder->self, pc_in(index), false, false, &names, &frames);
    ck_assert_uint_eq(frames.count, 1);
    const char *name = frames.items[0].function;
    VEC_FREE(&frames);
    return name ? name : "";
}

START_TEST(cfi_gives_the_caller_and_its_saved_registers)
{
    add_fde(1, BYTES(DW_CFA_undefined, RIP));
    add_fde(0, BYTES(DW_CFA_advance_loc + 1, DW_CFA_def_cfa_offset, 16, DW_CFA_offset + RBP, 2));
    add_fde(2, BYTES(DW_CFA_def_cfa_offset, 0x80, 0x10));
    stack[0] = 7;
    stack[1] = BASE + CALLER;
    open_module();
    const struct unwind_step step = step_from(0);
    ck_assert(step.result == UNWIND_CALLER && step.trust == TRUST_CFI);
    ck_assert_uint_eq(step.caller.pc, BASE + CALLER);
    ck_assert_uint_eq(step.caller.values[RSP], STACK + 16);
    ck_assert_uint_eq(step.caller.values[RBP], 7);
    ck_assert(registers_has(&step.caller, RBX) && step.caller.values[RBX] == 42);
    ck_assert_int_eq(step_from(1).result, UNWIND_END);
    /* A return address outside the core, and code past the last FDE. */
    ck_assert_int_eq(step_from(2).result, UNWIND_LOST);
    ck_assert_int_eq(step_from(3).result, UNWIND_LOST);
}

START_TEST(an_unsound_record_costs_only_its_function)
{
    add_fde(0, BYTES(DW_CFA_undefined, 0xff, 0xff, 0xff, 0x0f));
    add_fde(1, BYTES(DW_CFA_def_cfa_expression, 3, DW_OP_skip, 0xfd, 0xff));
    add_fde(2, BYTES(DW_CFA_def_cfa_expression, 9, DW_OP_lit0));
    add_fde(3, BYTES(DW_CFA_nop));
    stack[0] = BASE + CALLER;
    open_module();
    for (uint64_t i = 0; i < 3; i++)
        ck_assert_int_eq(step_from(i).result, UNWIND_LOST);
    ck_assert_int_eq(step_from(3).result, UNWIND_CALLER);
}

START_TEST(a_huge_record_is_not_run_without_end)
{
    static uint8_t instructions[200000];
    for (size_t i = 0; i < sizeof instructions; i++)
        instructions[i] = i % 2 ? DW_CFA_restore_state : DW_CFA_remember_state;
    add_fde(0, (struct span){instructions, sizeof instructions});
    add_fde(1, BYTES(DW_CFA_nop));
    stack[0] = BASE + CALLER;
    open_module();
    size_t steps = 0;
    while (steps < 100 && step_from(0).result == UNWIND_CALLER)
        steps++;
    ck_assert(steps > 0 && steps < 100);
    ck_assert_int_eq(step_from(1).result, UNWIND_CALLER);
}

START_TEST(a_name_covers_its_own_code_alone)
{
    add_symbol(0, "__write", FUNCTION_SIZE, STB_GLOBAL);
    add_symbol(0, "write@@GLIBC_2.2.5", FUNCTION_SIZE, STB_GLOBAL);
    add_symbol(0, "w", FUNCTION_SIZE, STB_LOCAL);
    add_symbol(2, "unsized", 0, STB_GLOBAL);
    add_symbol(4, "_ZN2os4parkEl", FUNCTION_SIZE, STB_GLOBAL);
    add_symbol(5, "_RNvC4demo4main", FUNCTION_SIZE, STB_GLOBAL);
    add_fde(2, BYTES(DW_CFA_nop));
    add_fde(3, BYTES(DW_CFA_nop));
    open_module();
    static const char *const NAMES[] = {"write", "", "unsized", "", "os::park(long)", "demo::main"};
    for (size_t i = 0; i < ARRAY_SIZE(NAMES); i++)
        ck_assert_str_eq(name_in(i), NAMES[i]);
}

static void misbehave(void *unused, struct span question, byte_buffer *answer)
{
    (void)unused;
    for (volatile bool spins = question.data[0] == 't'; spins;)
        continue;
    if (question.data[0] == 'm')
        byte_buffer_append(answer, NULL, 100 * MIB);
    if (question.data[0] == 'k')
        raise(SIGKILL);
    put_uint(answer, open("/dev/null", O_RDONLY) < 0, 1);
}

START_TEST(a_sandbox_says_why_it_ended_and_leaves_enough_for_the_next)
{
    static const char DEEDS[] = "tmk";
    static const enum sandbox_state ENDS[] = {SANDBOX_OUT_OF_TIME, SANDBOX_OUT_OF_MEMORY,
                                              SANDBOX_FAULTED};
    struct allowance shared = {64 * MIB, 800000};
    for (size_t i = 0; i < ARRAY_SIZE(ENDS); i++) {
        struct sandbox *sandbox = sandbox_open(misbehave, NULL, (struct allowance){0}, &shared);
        ck_assert_uint_eq(span_uint(sandbox_ask(sandbox, BYTES('-')), 0, 1), 1);
        ck_assert_uint_eq(sandbox_ask(sandbox, BYTES((uint8_t)DEEDS[i])).size, 0);
        ck_assert_int_eq(sandbox_state(sandbox), ENDS[i]);
        sandbox_close(sandbox);
    }
    ck_assert_uint_gt(shared.bytes, 63 * MIB);
    ck_assert_uint_lt(shared.microseconds, 500000);
}

static void close_module(void)
{
    native_close(unwinder);
    target_close(target);
    arena_free(&names);
}

int main(void)
{
    TCase *cases = tcase_create("native");
    tcase_add_checked_fixture(cases, NULL, close_module);
    tcase_add_test(cases, cfi_gives_the_caller_and_its_saved_registers);
    tcase_add_test(cases, an_unsound_record_costs_only_its_function);
    tcase_add_test(cases, a_huge_record_is_not_run_without_end);
    tcase_add_test(cases, a_name_covers_its_own_code_alone);
    tcase_add_test(cases, a_sandbox_says_why_it_ended_and_leaves_enough_for_the_next);
    return run_cases("native", cases);
}
