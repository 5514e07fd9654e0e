/* The part of a CPU's table that only this folder reads. */
#pragma once

#include "arch/arch.h"
#include "base/arena.h"

/* Where a block of saved registers keeps each one, in words. */
struct register_layout {
    uint8_t pc;
    uint8_t slots[MAX_REGISTERS]; /* By DWARF number. */
};

/* The code that a signal handler returns to. */
struct trampoline {
    uint8_t code[9], size;
    /* Each instruction: its offset, and how many bytes those before it have popped. */
    struct {
        uint8_t offset, popped;
    } stops[3];
    uint8_t stop_count;
};

/* The parts of a signal frame. */
struct signal_addresses {
    uint64_t registers;
    uint64_t siginfo; /* 0 if there is none. */
};

/* A system call that a stop has interrupted, and that the thread will take up again. */
struct system_call {
    uint64_t number, first, second, fourth;
};

/* Where a system call's parts are. A slot is a word of `pr_reg`. */
struct call_convention {
    uint8_t arguments[6]; /* DWARF numbers. */
    uint8_t number_slot;
    bool has_result_slot; /* Else the result replaces the first argument. */
    uint8_t result_slot;
    /* What every thread has, and debuggers go by: segment selectors. A slot of 0 ends the list. */
    struct {
        uint8_t slot, value;
    } fixed[2];
};

struct kernel_abi {
    struct call_convention calls;
    struct register_layout prstatus, sigcontext;
    /* More words of a sigcontext, counted like its registers. `number` is 0 if there is none. */
    struct {
        int8_t blocked, number, address;
    } trap;
    struct trampoline trampolines[2];
    uint16_t futex, futex_time64, restart_syscall; /* System call numbers. */

    /* `sp` is the stack pointer at the trampoline's first instruction. */
    struct signal_addresses (*locate_signal_frame)(const struct memory *memory, uint64_t sp);
    /* Sets `thread_pointer` and `signature_mask`. */
    void (*decode_special_registers)(struct thread *thread);
    /* The reverse, for a thread with no extra register sets yet. `general` is its `pr_reg`. */
    void (*encode_thread_pointer)(struct thread *thread, uint8_t *general, uint64_t pointer,
                                  struct arena *arena);
    bool (*interrupted_call)(const struct thread *thread, struct system_call *out);
    bool (*in_system_call)(const struct memory *memory, const struct thread *thread);
};

extern const struct arch arch_x86_64, arch_aarch64, arch_i386;

/* Whether an x86 thread with this in its result register has yet to finish the call `number`. */
bool x86_call_is_unfinished(int64_t result, int64_t number);
