#include "arch/abi.h"

#include <elf.h>

/* DWARF numbers. */
enum { EAX, ECX, EDX, EBX, ESP, EBP, ESI, EDI, REGISTER_COUNT };
/* Byte offsets in pr_reg, which is a user_regs_struct (sys/user.h). */
enum { GS = 10 * 4, ORIG_EAX = 11 * 4 };
/* NT_386_TLS is an array of struct user_desc. */
enum { DESCRIPTOR_SIZE = 16, DESCRIPTOR_BASE = 4 };

/* sigframe_ia32 and rt_sigframe_ia32 (arch/x86/include/asm/sigframe.h) both start with the signal's
 * number. With SA_SIGINFO there follow pointers to a siginfo and a ucontext, then those two;
 * without it, only a sigcontext. */
static struct signal_addresses locate_signal_frame(const struct memory *memory, uint64_t sp)
{
    const uint64_t siginfo = sp + 12, ucontext = siginfo + 128;
    if (memory_word_or_zero(memory, sp + 4) == siginfo ||
        memory_word_or_zero(memory, sp + 8) == ucontext)
        return (struct signal_addresses){.registers = ucontext + 20, .siginfo = siginfo};
    return (struct signal_addresses){.registers = sp + 4};
}

static void decode_special_registers(struct thread *thread)
{
    const struct span descriptors = thread_regset(thread, NT_386_TLS);
    const uint64_t selected = span_uint(thread->general, GS, 2) >> 3;
    for (size_t at = 0; at < descriptors.size; at += DESCRIPTOR_SIZE)
        if (span_uint(descriptors, at, 4) == selected)
            thread->thread_pointer = span_uint(descriptors, at + DESCRIPTOR_BASE, 4);
}

static void encode_thread_pointer(struct thread *thread, uint8_t *general, uint64_t pointer,
                                  struct arena *arena)
{
    enum { FIRST_TLS_ENTRY = 12, USER_MODE = 3 };
    const uint32_t descriptor[DESCRIPTOR_SIZE / 4] = {FIRST_TLS_ENTRY, (uint32_t)pointer};
    general[GS] = FIRST_TLS_ENTRY << 3 | USER_MODE;
    thread->extra[thread->extra_count++] = (struct regset){
        NT_386_TLS, {arena_copy(arena, descriptor, sizeof descriptor), sizeof descriptor}};
}

static bool interrupted_call(const struct thread *thread, struct system_call *out)
{
    const uint64_t *values = thread->registers.values;
    *out = (struct system_call){span_uint(thread->general, ORIG_EAX, 4), values[EBX], values[ECX],
                                values[ESI]};
    return x86_call_is_unfinished(sign_extend(values[EAX], 4), sign_extend(out->number, 4));
}

static bool in_system_call(const struct memory *memory, const struct thread *thread)
{
    (void)memory;
    return sign_extend(span_uint(thread->general, ORIG_EAX, 4), 4) >= 0;
}

static const struct kernel_abi abi = {
    .prstatus = {.pc = 12, .slots = {6, 1, 2, 0, 15, 5, 3, 4}},
    .trap = {.blocked = 20, .number = 12, .address = 21},
    .sigcontext = {.pc = 14, .slots = {11, 10, 9, 8, 7, 6, 5, 4}},
    .trampolines =
        {
            /* mov $173, %eax; int $0x80 */
            {{0xb8, 173, 0, 0, 0, 0xcd, 0x80}, 7, {{0, 0}, {5, 0}}, 2},
            /* pop %eax; mov $119, %eax; int $0x80 */
            {{0x58, 0xb8, 119, 0, 0, 0, 0xcd, 0x80}, 8, {{0, 0}, {1, 4}, {6, 4}}, 3},
        },
    .calls = {.arguments = {EBX, ECX, EDX, ESI, EDI, EBP},
              .number_slot = ORIG_EAX / 4,
              .has_result_slot = true,
              .result_slot = 6,
              .fixed = {{13, 0x23}, {16, 0x2b}}}, /* cs and ss */
    .futex = 240,
    .futex_time64 = 422,
    .restart_syscall = 0,
    .locate_signal_frame = locate_signal_frame,
    .decode_special_registers = decode_special_registers,
    .encode_thread_pointer = encode_thread_pointer,
    .interrupted_call = interrupted_call,
    .in_system_call = in_system_call,
};

const struct arch arch_i386 = {
    .id = ARCH_I386,
    .name = "i386",
    .elf_machine = EM_386,
    .word_size = 4,
    .sp = ESP,
    .fp = EBP,
    .register_count = REGISTER_COUNT,
    .register_names = {"eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi"},
    .callee_saved = 1 << EBX | 1 << EBP | 1 << ESI | 1 << EDI,
    .prstatus = {.size = 144,
                 .cursig = 12,
                 .sighold = 20,
                 .pid = 24,
                 .registers = 72,
                 .registers_size = 68},
    .prpsinfo = {.size = 124, .uid = 8, .uid_width = 2, .pid = 12, .fname = 28, .psargs = 44},
    .extra_regsets = {NT_FPREGSET, NT_PRXFPREG, NT_X86_XSTATE, NT_386_TLS},
    .abi = &abi,
};
