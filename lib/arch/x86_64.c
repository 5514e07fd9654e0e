#include "arch/abi.h"

#include <elf.h>
#include <errno.h>

/* DWARF numbers. */
enum {
    RAX,
    RDX,
    RCX,
    RBX,
    RSI,
    RDI,
    RBP,
    RSP,
    R8,
    R9,
    R10,
    R12 = 12,
    R13,
    R14,
    R15,
    REGISTER_COUNT
};
/* Byte offsets in pr_reg, which is a user_regs_struct (sys/user.h). */
enum { ORIG_RAX = 15 * 8, FS_BASE = 21 * 8 };
/* The kernel's own errors that mean "make the call again", from ERESTARTSYS on. */
enum { FIRST_RESTART_ERROR = 512, LAST_RESTART_ERROR = 516 };

bool x86_call_is_unfinished(int64_t result, int64_t number)
{
    return number >= 0 && (result == number || result == -EINTR || result == -ENOSYS ||
                           (result <= -FIRST_RESTART_ERROR && result >= -LAST_RESTART_ERROR));
}

/* struct rt_sigframe (arch/x86/include/asm/sigframe.h): a ucontext, then the siginfo. */
static struct signal_addresses locate_signal_frame(const struct memory *memory, uint64_t sp)
{
    (void)memory;
    return (struct signal_addresses){.registers = sp + 40, .siginfo = sp + 304};
}

static void decode_special_registers(struct thread *thread)
{
    thread->thread_pointer = span_uint(thread->general, FS_BASE, 8);
}

static void encode_thread_pointer(struct thread *thread, uint8_t *general, uint64_t pointer,
                                  struct arena *arena)
{
    (void)thread, (void)arena;
    memcpy(general + FS_BASE, &pointer, 8);
}

static bool interrupted_call(const struct thread *thread, struct system_call *out)
{
    const uint64_t *values = thread->registers.values;
    *out = (struct system_call){span_uint(thread->general, ORIG_RAX, 8), values[RDI], values[RSI],
                                values[R10]};
    return x86_call_is_unfinished((int64_t)values[RAX], (int64_t)out->number);
}

static bool in_system_call(const struct memory *memory, const struct thread *thread)
{
    (void)memory;
    return (int64_t)span_uint(thread->general, ORIG_RAX, 8) >= 0;
}

static const struct kernel_abi abi =
    {
        .prstatus = {.pc = 16, .slots = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0}},
        .trap = {.blocked = 21, .number = 20, .address = 22},
        .sigcontext = {.pc = 16, .slots = {13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7}},
        .trampolines =
            {
                /* mov $15, %rax; syscall */
                {{0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05}, 9, {{0, 0}, {7, 0}}, 2},
                /* mov $15, %eax; syscall */
                {{0xb8, 15, 0, 0, 0, 0x0f, 0x05}, 7, {{0, 0}, {5, 0}}, 2},
            },
        .calls = {.arguments = {RDI, RSI, RDX, R10, R8, R9},
                  .number_slot = ORIG_RAX / 8,
                  .has_result_slot = true,
                  .result_slot = 10,
                  .fixed = {{17, 0x33}, {20, 0x2b}}}, /* cs and ss */
        .futex = 202,
        .futex_time64 = 202,
        .restart_syscall = 219,
        .locate_signal_frame = locate_signal_frame,
        .decode_special_registers = decode_special_registers,
        .encode_thread_pointer = encode_thread_pointer,
        .interrupted_call = interrupted_call,
        .in_system_call = in_system_call,
};

const struct arch arch_x86_64 = {
    .id = ARCH_X86_64,
    .name = "x86-64",
    .elf_machine = EM_X86_64,
    .word_size = 8,
    .sp = RSP,
    .fp = RBP,
    .red_zone = 128,
    .register_count = REGISTER_COUNT,
    .register_names = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10",
                       "r11", "r12", "r13", "r14", "r15"},
    .callee_saved = 1 << RBX | 1 << RBP | 1 << R12 | 1 << R13 | 1 << R14 | 1 << R15,
    .prstatus = {.size = 336,
                 .cursig = 12,
                 .sighold = 24,
                 .pid = 32,
                 .registers = 112,
                 .registers_size = 216},
    .prpsinfo = {.size = 136, .uid = 16, .uid_width = 4, .pid = 24, .fname = 40, .psargs = 56},
    .extra_regsets = {NT_FPREGSET, NT_X86_XSTATE},
    .abi = &abi,
};
