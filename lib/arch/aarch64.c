#include "arch/abi.h"

#include <elf.h>

/* DWARF numbers, which are also the order in which the kernel saves them. */
enum { X0, X1, X2, X3, X4, X5, X8 = 8, X19 = 19, X29 = 29, X30, SP, REGISTER_COUNT };

#define IN_ORDER                                                                                   \
    {                                                                                              \
        .pc = REGISTER_COUNT,                                                                      \
        .slots = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,                  \
                  16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31},                 \
    }

/* Code lies above 48 bits only if a program asks for that. */
#define BITS_ABOVE_ADDRESS (~UINT64_C(0) << 48)

#define SVC_0 UINT32_C(0xd4000001)

/* struct rt_sigframe (arch/arm64/kernel/signal.c): a siginfo, then a ucontext whose registers
 * follow the fault address. */
static struct signal_addresses locate_signal_frame(const struct memory *memory, uint64_t sp)
{
    (void)memory;
    return (struct signal_addresses){.registers = sp + 128 + 176 + 8, .siginfo = sp};
}

static void decode_special_registers(struct thread *thread)
{
    thread->thread_pointer = span_uint(thread_regset(thread, NT_ARM_TLS), 0, 8);
    /* The mask for data, then that for code. Not every writer of cores saves them. */
    const uint64_t mask = span_uint(thread_regset(thread, NT_ARM_PAC_MASK), 8, 8);
    thread->signature_mask = mask ? mask : BITS_ABOVE_ADDRESS;
}

// NOLINTNEXTLINE(readability-non-const-parameter)
static void encode_thread_pointer(struct thread *thread, uint8_t *general, uint64_t pointer,
                                  struct arena *arena)
{
    (void)general;
    thread->extra[thread->extra_count++] =
        (struct regset){NT_ARM_TLS, {arena_copy(arena, &pointer, sizeof pointer), sizeof pointer}};
}

/* The kernel has set the registers up to make the call again. After one that has finished, x0
 * holds a count or an error in place of the first argument. */
static bool interrupted_call(const struct thread *thread, struct system_call *out)
{
    const uint64_t *values = thread->registers.values;
    *out = (struct system_call){values[X8], values[X0], values[X1], values[X3]};
    return (int64_t)values[X0] >= 0;
}

static bool in_system_call(const struct memory *memory, const struct thread *thread)
{
    /* No register tells. The pc is at the call if it will be made again, else just after it. */
    const uint64_t pc = thread->registers.pc;
    return memory_uint_or_zero(memory, pc, 4) == SVC_0 ||
           memory_uint_or_zero(memory, pc - 4, 4) == SVC_0;
}

static const struct kernel_abi abi = {
    .prstatus = IN_ORDER,
    .trap = {.blocked = -18, .address = -1},
    .sigcontext = IN_ORDER,
    /* mov x8, #139; svc #0 */
    .trampolines = {{{0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4}, 8, {{0, 0}, {4, 0}}, 2}},
    .calls = {.arguments = {X0, X1, X2, X3, X4, X5}, .number_slot = X8},
    .futex = 98,
    .futex_time64 = 98,
    .restart_syscall = 128,
    .locate_signal_frame = locate_signal_frame,
    .decode_special_registers = decode_special_registers,
    .encode_thread_pointer = encode_thread_pointer,
    .interrupted_call = interrupted_call,
    .in_system_call = in_system_call,
};

const struct arch arch_aarch64 = {
    .id = ARCH_AARCH64,
    .name = "aarch64",
    .elf_machine = EM_AARCH64,
    .word_size = 8,
    .sp = SP,
    .fp = X29,
    .has_link_register = true,
    .link_register = X30,
    .register_count = REGISTER_COUNT,
    .register_names = {"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",  "x10",
                       "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
                       "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp"},
    .callee_saved = (1U << X30) - (1U << X19),
    .prstatus = {.size = 392,
                 .cursig = 12,
                 .sighold = 24,
                 .pid = 32,
                 .registers = 112,
                 .registers_size = 272},
    .prpsinfo = {.size = 136, .uid = 16, .uid_width = 4, .pid = 24, .fname = 40, .psargs = 56},
    .extra_regsets = {NT_FPREGSET, NT_ARM_TLS, NT_ARM_PAC_MASK},
    .abi = &abi,
};
