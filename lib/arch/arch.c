#include "arch/abi.h"

#include <elf.h>
#include <linux/futex.h>
#include <signal.h>

enum {
    LOWEST_MAPPED_ADDRESS = 4096,
    MAX_CONTEXT_WORDS = 34,
    MAX_SIGNAL = 64,
    FUTEX_LOCK_PI_MONOTONIC = 13, /* FUTEX_LOCK_PI2, which older headers lack. */
};

const struct arch *arch_find(uint16_t elf_machine, uint8_t elf_class)
{
    static const struct arch *const all[] = {&arch_x86_64, &arch_aarch64, &arch_i386};
    for (size_t i = 0; i < ARRAY_SIZE(all); i++)
        if (all[i]->elf_machine == elf_machine &&
            elf_class == (all[i]->word_size == 8 ? ELFCLASS64 : ELFCLASS32))
            return all[i];
    return NULL;
}

bool regset_is_vector(uint32_t type)
{
    return type == NT_FPREGSET || type == NT_PRXFPREG || type == NT_X86_XSTATE;
}

struct span thread_regset(const struct thread *thread, uint32_t type)
{
    for (size_t i = 0; i < thread->extra_count; i++)
        if (thread->extra[i].type == type)
            return thread->extra[i].bytes;
    return (struct span){0};
}

static struct registers decode_registers(const struct arch *arch,
                                         const struct register_layout *layout, struct span block)
{
    const size_t word = arch->word_size;
    struct registers registers = {.pc = span_uint(block, layout->pc * word, word)};
    for (unsigned number = 0; number < arch->register_count; number++)
        registers_set(&registers, number, span_uint(block, layout->slots[number] * word, word));
    return registers;
}

static bool is_futex_wait(const struct kernel_abi *abi, const struct system_call *call)
{
    /* A timed wait that was stopped before goes on as restart_syscall, with the same arguments. So
     * do nanosleep and poll, whose second argument hardly looks like a private futex operation. */
    const bool restarted =
        call->number == abi->restart_syscall && call->second & FUTEX_PRIVATE_FLAG;
    if (call->number != abi->futex && call->number != abi->futex_time64 && !restarted)
        return false;
    const uint32_t command = (uint32_t)call->second & (uint32_t)FUTEX_CMD_MASK;
    return call->first >= LOWEST_MAPPED_ADDRESS && call->first % sizeof(uint32_t) == 0 &&
           (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI ||
            command == FUTEX_LOCK_PI_MONOTONIC);
}

static uint32_t known_of_sleeper(const struct arch *arch, const struct registers *registers)
{
    uint32_t known = UINT32_C(1) << arch->sp | (uint32_t)(registers->values[arch->fp] != 0)
                                                   << arch->fp;
    for (size_t i = 0; i < ARRAY_SIZE(arch->abi->calls.arguments); i++)
        known |= UINT32_C(1) << arch->abi->calls.arguments[i];
    return known;
}

struct thread thread_from_prstatus(const struct arch *arch, struct span record)
{
    return (struct thread){
        .tid = (int32_t)span_uint(record, arch->prstatus.pid, 4),
        .signal = (int32_t)span_uint(record, arch->prstatus.cursig, 2),
        .blocked_signals = (uint32_t)span_uint(record, arch->prstatus.sighold, 4),
        .general = span_slice(record, arch->prstatus.registers, arch->prstatus.registers_size)};
}

bool arch_decode_thread(const struct arch *arch, struct thread *thread)
{
    if (thread->general.size < arch->prstatus.registers_size)
        return false;
    thread->registers = decode_registers(arch, &arch->abi->prstatus, thread->general);
    if (thread->left_asleep)
        thread->registers.known = known_of_sleeper(arch, &thread->registers);
    arch->abi->decode_special_registers(thread);
    struct system_call call;
    const bool waits =
        arch->abi->interrupted_call(thread, &call) && is_futex_wait(arch->abi, &call);
    thread->futex_address = waits ? call.first : 0;
    thread->futex_timed = waits && call.fourth;
    return true;
}

bool arch_in_system_call(const struct arch *arch, const struct memory *memory,
                         const struct thread *thread)
{
    return !thread->no_registers &&
           (thread->left_asleep || arch->abi->in_system_call(memory, thread));
}

uint64_t arch_awaited_futex(const struct arch *arch, const struct memory *memory,
                            const struct thread *thread)
{
    uint64_t code;
    const bool runs = thread->futex_address && !arch_in_system_call(arch, memory, thread) &&
                      memory_uint(memory, thread->registers.pc, 1, &code);
    return runs ? 0 : thread->futex_address;
}

/* x86 leaves the siginfo unwritten unless the handler asked for it, so it may be stale bytes. */
static void read_siginfo(const struct memory *memory, uint64_t address, struct signal_frame *out)
{
    int32_t head[3]; /* si_signo, si_errno, si_code */
    if (!memory_read(memory, address, head, sizeof head) || head[0] < 1 || head[0] > MAX_SIGNAL ||
        head[1] != 0 || head[2] > SI_KERNEL || head[2] < SI_ASYNCNL)
        return;
    out->signal = head[0];
    out->code = head[2];
    out->fault_address =
        memory_word_or_zero(memory, address + align_up(sizeof head, memory->word_size));
}

static bool read_signal_frame_at(const struct arch *arch, const struct memory *memory, uint64_t sp,
                                 struct signal_frame *out)
{
    const struct register_layout *layout = &arch->abi->sigcontext;
    const struct signal_addresses parts = arch->abi->locate_signal_frame(memory, sp);
    /* On every CPU the pc comes after the general registers. */
    uint8_t block[MAX_CONTEXT_WORDS * sizeof(uint64_t)];
    const size_t size = (layout->pc + 1U) * arch->word_size;
    if (!memory_read(memory, parts.registers, block, size))
        return false;
    *out = (struct signal_frame){.interrupted =
                                     decode_registers(arch, layout, (struct span){block, size})};
    if (parts.siginfo)
        read_siginfo(memory, parts.siginfo, out);
    return true;
}

bool arch_read_signal_context(const struct arch *arch, const struct memory *memory,
                              const struct registers *registers, struct signal_frame *out)
{
    return read_signal_frame_at(arch, memory, registers->values[arch->sp], out);
}

static uint64_t word_at(const struct memory *memory, uint64_t base, int64_t index)
{
    return memory_word_or_zero(memory, base + (uint64_t)index * memory->word_size);
}

struct signal_trap arch_read_signal_trap(const struct arch *arch, const struct memory *memory,
                                         uint64_t sp)
{
    enum { X86_PAGE_FAULT = 14 };
    const struct kernel_abi *abi = arch->abi;
    const uint64_t base = abi->locate_signal_frame(memory, sp).registers;
    return (struct signal_trap){.blocked = word_at(memory, base, abi->trap.blocked),
                                .has_address =
                                    !abi->trap.number ||
                                    word_at(memory, base, abi->trap.number) == X86_PAGE_FAULT,
                                .address = word_at(memory, base, abi->trap.address)};
}

/* `popped` is how far the trampoline has moved sp by `pc`. */
static bool match_trampoline(const struct arch *arch, const struct memory *memory, uint64_t pc,
                             uint8_t *popped)
{
    uint8_t first_byte;
    if (!memory_read(memory, pc, &first_byte, 1))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(arch->abi->trampolines); i++) {
        const struct trampoline *trampoline = &arch->abi->trampolines[i];
        for (size_t stop = 0; stop < trampoline->stop_count; stop++) {
            const uint8_t offset = trampoline->stops[stop].offset;
            uint8_t code[sizeof trampoline->code];
            *popped = trampoline->stops[stop].popped;
            if (first_byte == trampoline->code[offset] &&
                memory_read(memory, pc - offset, code, trampoline->size) &&
                memcmp(code, trampoline->code, trampoline->size) == 0)
                return true;
        }
    }
    return false;
}

bool arch_is_signal_trampoline(const struct arch *arch, const struct memory *memory, uint64_t pc)
{
    uint8_t popped;
    return match_trampoline(arch, memory, pc, &popped);
}

bool arch_read_signal_frame(const struct arch *arch, const struct memory *memory,
                            const struct registers *registers, struct signal_frame *out)
{
    uint8_t popped;
    return match_trampoline(arch, memory, registers->pc, &popped) &&
           read_signal_frame_at(arch, memory, registers->values[arch->sp] - popped, out);
}
