/* A thread's registers, and what differs by CPU in the kernel's interfaces. Every table is built on
 * every host. */
#pragma once

#include "base/common.h"
#include "base/cursor.h"
#include "base/memory.h"
#include "base/vec.h"

enum { MAX_REGISTERS = 32 };

/* The general registers of one frame, by DWARF number. Any but the pc can be unknown. */
struct registers {
    uint64_t pc;
    uint64_t values[MAX_REGISTERS]; /* 0 where unknown. */
    uint32_t known;                 /* A bit for each of `values`. */
};

static inline bool registers_has(const struct registers *registers, unsigned number)
{
    return registers->known >> number & 1;
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= UINT32_C(1) << number;
}

/* A register set as PTRACE_GETREGSET returns it; `type` is also its note type. */
struct regset {
    uint32_t type;
    struct span bytes;
};

enum { MAX_EXTRA_REGSETS = 4 };

/* One thread as the kernel knows it, live or in a core. */
struct thread {
    int32_t tid;      /* As the process itself sees it, where that is known; what notes hold. */
    int32_t host_tid; /* As the capturing tool saw it; 0 if unknown. */
    const char *name; /* The kernel's; NULL if unknown. */
    const char *const *kernel_frames; /* Innermost first; of the sleep that the registers show. */
    size_t kernel_frame_count;
    int32_t signal;           /* The signal that it was taking, or 0. */
    uint32_t blocked_signals; /* The first 32, from bit 0 on. Known only once it has dumped core. */
    /* A stop would have disturbed its system call, so only its pc, its sp, the call's arguments and
     * perhaps its frame pointer are known. The other registers are 0 in `general`. */
    bool left_asleep;
    bool ran_in_pause; /* It was left asleep, and its call may have ended during the pause. */

    const char *no_registers; /* Why all that follows is unset; NULL if it is set. */
    struct span general;      /* The `pr_reg` of NT_PRSTATUS. */
    struct regset extra[MAX_EXTRA_REGSETS];
    size_t extra_count;

    /* Derived from the register sets by `arch_decode_thread`. */
    struct registers registers;
    uint64_t thread_pointer; /* The TLS base; 0 if unknown. */
    uint64_t signature_mask; /* Bits to clear in a return address (pointer authentication). */
    uint64_t futex_address;  /* The word that it sleeps on in FUTEX_WAIT or LOCK_PI, or 0. */
    bool futex_timed;        /* That wait has a timeout. */
};

typedef VEC(struct thread) thread_list;

/* Empty if the thread has no set of that type. */
struct span thread_regset(const struct thread *thread, uint32_t type);
/* Whether a register set holds vector or floating-point registers, where copied data lingers. */
bool regset_is_vector(uint32_t type);

enum arch_id { ARCH_X86_64, ARCH_AARCH64, ARCH_I386 };

/* What the kernel pushed when it entered a signal handler. */
struct signal_frame {
    struct registers interrupted;
    int32_t signal, code; /* 0 if the frame has no siginfo. */
    uint64_t fault_address;
};

/* What a signal frame has even where the handler asked for no siginfo. */
struct signal_trap {
    uint64_t blocked; /* The signal mask of the interrupted code. */
    bool has_address;
    uint64_t address; /* Of the thread's last page fault that raised a signal. */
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
    const char *register_names[MAX_REGISTERS];
    uint32_t callee_saved; /* A bit for each register that a call preserves, sp aside. */

    /* Layout of NT_PRSTATUS and NT_PRPSINFO, in bytes. */
    struct {
        uint16_t size, cursig, sighold, pid, registers, registers_size;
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
/* Fills the thread's derived members from its register sets. False if `general` is too short. */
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
/* `sp` is that of the trampoline's first instruction. What is unreadable is 0. */
struct signal_trap arch_read_signal_trap(const struct arch *arch, const struct memory *memory,
                                         uint64_t sp);
