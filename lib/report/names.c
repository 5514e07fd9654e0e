#include "report/names.h"

#include <signal.h>
#include <stdio.h>

const char *frame_kind_name(enum frame_kind kind)
{
    static const char *const names[] = {
        [FRAME_NATIVE] = "native", [FRAME_JAVA] = "java", [FRAME_STUB] = "stub"};
    return names[kind];
}

const char *frame_mode_name(enum frame_mode mode)
{
    static const char *const names[] = {[MODE_INTERPRETED] = "interpreted",
                                        [MODE_C1] = "c1",
                                        [MODE_C2] = "c2",
                                        [MODE_JVMCI] = "jvmci",
                                        [MODE_NATIVE] = "native"};
    return names[mode];
}

const char *frame_trust_name(enum frame_trust trust)
{
    static const char *const names[] = {[TRUST_CONTEXT] = "context",
                                        [TRUST_CFI] = "cfi",
                                        [TRUST_VM] = "vm",
                                        [TRUST_FRAME_POINTER] = "frame-pointer",
                                        [TRUST_SCAN] = "scan"};
    return names[trust];
}

const char *stack_end_name(enum stack_end end)
{
    static const char *const names[] = {
        [END_COMPLETE] = "complete", [END_TRUNCATED] = "truncated", [END_LOST] = "lost"};
    return names[end];
}

static const struct {
    const char *name, *detail;
} java_states[] = {
    [JAVA_NEW] = {"NEW", NULL},
    [JAVA_RUNNABLE] = {"RUNNABLE", NULL},
    [JAVA_BLOCKED] = {"BLOCKED", "on object monitor"},
    [JAVA_SLEEPING] = {"TIMED_WAITING", "sleeping"},
    [JAVA_IN_WAIT] = {"WAITING", "on object monitor"},
    [JAVA_IN_TIMED_WAIT] = {"TIMED_WAITING", "on object monitor"},
    [JAVA_PARKED] = {"WAITING", "parking"},
    [JAVA_TIMED_PARKED] = {"TIMED_WAITING", "parking"},
    [JAVA_TERMINATED] = {"TERMINATED", NULL},
};

const char *java_state_name(enum java_state state)
{
    return java_states[state].name;
}

const char *java_state_detail(enum java_state state)
{
    return java_states[state].detail;
}

const char *signal_name(int32_t signal, char buffer[SIGNAL_NAME_SIZE])
{
    if (!signal)
        return "fatal JVM error";
    const char *abbreviation = sigabbrev_np(signal);
    if (abbreviation)
        snprintf(buffer, SIGNAL_NAME_SIZE, "SIG%s", abbreviation);
    else
        snprintf(buffer, SIGNAL_NAME_SIZE, "signal %" PRId32, signal);
    return buffer;
}

const char *signal_code_meaning(int32_t signal, int32_t code)
{
    static const struct {
        int32_t signal, code;
        const char *meaning;
    } meanings[] = {
        {SIGSEGV, SEGV_MAPERR, "not mapped"},
        {SIGSEGV, SEGV_ACCERR, "access not permitted"},
        {SIGSEGV, SI_KERNEL, "invalid address or instruction"},
        {SIGBUS, BUS_ADRALN, "misaligned"},
        {SIGBUS, BUS_ADRERR, "nothing behind the mapping, as in a truncated file"},
        {SIGFPE, FPE_INTDIV, "integer division by zero"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(meanings); i++)
        if (meanings[i].signal == signal && meanings[i].code == code)
            return meanings[i].meaning;
    return NULL;
}
