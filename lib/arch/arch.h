/* What differs by CPU in the kernel's interfaces. Every table is built on every host. */
#pragma once

#include "arch/thread.h"
#include "base/memory.h"

enum arch_id { ARCH_X86_64, ARCH_AARCH64, ARCH_I386 };

/* What the kernel pushed when it entered a signal handler. */
struct signal_frame {
    struct registers interrupted;
    int32_t signal, code; /* 0 if the frame has no siginfo. */
    uint64_t fault_address;
};

struct arch {
    enum arch_id id;
    const char *name; /* As in the JSON report. */
    uint16_t elf_machine;
    uint8_t word_size;
    uint8_t sp, fp;         /* DWARF numbers. */
    bool has_link_register; /* Else a call pushes its return address. */
    uint8_t link_register;
    uint16_t red_zone;      /* Live bytes below sp. */
    uint8_t register_count; /* The general ones are numbered from 0. */
    uint32_t callee_saved;  /* A bit for each register that a call preserves, sp aside. */

    /* Layout of NT_PRSTATUS and NT_PRPSINFO, in bytes. */
    struct {
        uint16_t size, cursig, pid, registers, registers_size;
    } prstatus;
    struct {
        uint16_t size, uid, uid_width, pid, fname, psargs;
    } prpsinfo;
    /* The other per-thread notes, in the kernel's order; 0 ends the list. */
    uint32_t extra_regsets[MAX_EXTRA_REGSETS + 1];

    const struct kernel_abi *abi; /* Private to this folder. */
};

/* NULL for a CPU that is not supported. */
const struct arch *arch_find(uint16_t elf_machine, uint8_t elf_class);

/* A thread with the id, signal and general registers of an NT_PRSTATUS, into which it points. */
struct thread thread_from_prstatus(const struct arch *arch, struct span record);
/* Fills the thread's derived members from its register sets. */
bool arch_decode_thread(const struct arch *arch, struct thread *thread);

/* Whether it stopped in the kernel, and not in its own code. May read the code at its pc. */
bool arch_in_system_call(const struct arch *arch, const struct memory *memory,
                         const struct thread *thread);

/* The word that it sleeps on, or 0. On aarch64 a running thread's registers can look the same as a
 * sleeping one's, so this also looks at its code, if that is there. */
uint64_t arch_awaited_futex(const struct arch *arch, const struct memory *memory,
                            const struct thread *thread);

/* Whether `pc` is an instruction of the code that signal handlers return to. */
bool arch_is_signal_trampoline(const struct arch *arch, const struct memory *memory, uint64_t pc);
/* If `registers` stand at the kernel's signal return trampoline, reads the frame behind it. */
bool arch_read_signal_frame(const struct arch *arch, const struct memory *memory,
                            const struct registers *registers, struct signal_frame *out);
/* The same, for a caller that knows from elsewhere that they stand at its first instruction. */
bool arch_read_signal_context(const struct arch *arch, const struct memory *memory,
                              const struct registers *registers, struct signal_frame *out);
