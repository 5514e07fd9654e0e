/* The conventions of HotSpot's generated code on each CPU, of which the VM's tables have next to
 * none: slots from cpu/<cpu>/frame_<cpu>.hpp, registers from its templateInterpreterGenerator. */
#pragma once

#include "instructions/instruction.h"

struct java_abi {
    /* interpreter_frame_bcp_offset, with and without the slot that JDK 9 added. The locals pointer
     * lies just above the bcp, and monitor_block_top just below. */
    int8_t bcp_slot, bcp_slot_without_mirror;
    int8_t call_wrapper_slot; /* entry_frame_call_wrapper_offset */

    /* DWARF numbers. */
    uint8_t bcp_register;
    uint8_t sender_sp_register;    /* On entry to the interpreter; NO_REGISTER if JDKs differ. */
    uint8_t exception_pc_register; /* On entry to an exception handler. */

    uint8_t fp_number; /* The VMReg of fp, the one register that survives a call of Java code. */
};

/* The same on every CPU, in words from fp. */
enum {
    SLOT_METHOD = -3,    /* interpreter_frame_method_offset */
    SLOT_LAST_SP = -2,   /* interpreter_frame_last_sp_offset: not 0 while it calls a Java method. */
    SLOT_SENDER_SP = -1, /* interpreter_frame_sender_sp_offset */
    SLOT_LINK = 0,
    SLOT_RETURN_ADDRESS = 1,
    SLOT_CALLER = 2, /* sender_sp_offset: the first word past the frame. */
};

/* Never NULL. */
const struct java_abi *java_abi_find(const struct arch *arch);

/* The register in which this JVM hands the interpreter its caller's sp, or NO_REGISTER. */
uint8_t java_abi_sender_sp_register(const struct arch *arch, const struct memory *memory,
                                    uint64_t call_stub_return);
