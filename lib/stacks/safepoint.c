/* Whether the JVM is stopping its threads, and which of them it still waits for.
 *
 * The tables export no global state for this, so it comes from each thread's ThreadSafepointState
 * (runtime/safepoint.hpp). JavaThread::_safepoint_state is the word before the exported
 * _saved_exception_pc. The state's second word is _thread. Its third says how the JVM has counted
 * the thread in the current safepoint: _type, a suspend_type, and in later JDKs _safepoint_safe. */
#include "stacks/thread_reader.h"

enum safepoint_count {
    COUNTED_RUNNING, /* Also whenever there is no safepoint. */
    COUNTED_STOPPED,
    COUNTED_WILL_CALL_BACK, /* Until JDK 12: it is inside the JVM, and will stop when it leaves. */
    COUNTED_UNKNOWN,
};

static enum safepoint_count read_count(struct vm *vm, uint64_t vm_thread)
{
    const uint64_t after = vm_at(vm, THREAD_POLL_PC, vm_thread);
    const uint64_t state = after ? memory_word_or_zero(vm->memory, after - vm->word) : 0;
    uint64_t count;
    if (!state || memory_word_or_zero(vm->memory, state + vm->word) != vm_thread ||
        !memory_uint(vm->memory, state + 2 * vm->word, 1, &count))
        return COUNTED_UNKNOWN;
    return (enum safepoint_count)MIN(count, COUNTED_UNKNOWN);
}

static bool is_running(const struct report_thread *thread)
{
    return thread->java.activity == ACTIVITY_JAVA || thread->java.activity == ACTIVITY_VM;
}

/* The JVM counts a resting thread at its first look, so a few of them tell whether it is looking.
 */
static bool safepoint_has_begun(struct vm *vm, const struct report *report)
{
    enum { WITNESSES = 8 };
    unsigned asked = 0;
    VEC_EACH (thread, &report->threads) {
        if (!(*thread)->java.vm_thread || is_running(*thread))
            continue;
        if (read_count(vm, (*thread)->java.vm_thread) == COUNTED_STOPPED)
            return true;
        if (++asked == WITNESSES)
            break;
    }
    return false;
}

void safepoint_describe(struct thread_reader *reader)
{
    struct vm *vm = reader->vm;
    struct report_jvm *jvm = &reader->report->jvm;
    if (!safepoint_has_begun(vm, reader->report))
        return;
    VEC_EACH (thread, &reader->report->threads) {
        if (!(*thread)->java.vm_thread || !is_running(*thread))
            continue;
        const enum safepoint_count count = read_count(vm, (*thread)->java.vm_thread);
        (*thread)->java.holds_up_safepoint =
            !jvm->collecting && (count == COUNTED_RUNNING || count == COUNTED_WILL_CALL_BACK);
        jvm->safepoint_pending |= (*thread)->java.holds_up_safepoint;
    }
    jvm->at_safepoint = !jvm->safepoint_pending;
}
