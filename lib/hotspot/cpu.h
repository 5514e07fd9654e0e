/* What differs by CPU in HotSpot's generated code: frame slots and the roles of registers.
 * The VM's tables have next to none of it. */
#pragma once

#include "machine/instruction.h"

struct cpu {
    /* Slots of an interpreted frame, in words from fp. The locals pointer lies just above the bcp,
     * and the top of the monitor block just below. */
    int8_t bcp_slot, bcp_slot_without_mirror;
    int8_t call_wrapper_slot; /* In an entry frame. */

    uint8_t bcp_register;
    uint8_t sender_sp_register;    /* On entry to the interpreter; NO_REGISTER if JDKs differ. */
    uint8_t exception_pc_register; /* On entry to an exception handler. */
    /* HotSpot's own number for fp, the one register that survives a call of Java code. */
    uint8_t fp_number;
};

/* The same on every CPU, in words from fp. */
enum {
    SLOT_METHOD = -3,
    SLOT_LAST_SP = -2, /* Not 0 while the frame calls a Java method. */
    SLOT_SENDER_SP = -1,
    SLOT_LINK = 0,
    SLOT_RETURN_ADDRESS = 1,
    SLOT_CALLER = 2, /* The first word past the frame. */
};

const struct cpu *cpu_find(const struct arch *arch);

/* The register in which this JVM hands the interpreter its caller's sp, or NO_REGISTER. */
uint8_t cpu_sender_sp_register(const struct arch *arch, const struct memory *memory,
                               uint64_t call_stub_return);
