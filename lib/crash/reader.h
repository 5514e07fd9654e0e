/* What the files of this folder share.
 *
 * Much of a crash is found by trying words that may be anything. A small core keeps what is read,
 * and the address at which it was read. So each try is a peek, which is not recorded, and only what
 * proves to be right is read again for the record. */
#pragma once

#include "crash/crash.h"

/* Longer messages are cut. */
enum { MAX_CRASH_TEXT = 1024 };

struct crash_reader {
    const struct target *target;
    const struct memory *memory, *peek;
    struct jvm *jvm;
    uint64_t word;
    struct arena *arena; /* The report's. */
    struct report_crash *crash;
};

struct crash_reader crash_reader_open(const struct target *target, struct jvm *jvm,
                                      struct report *report);

/* A C string that the report will print, in the arena and without its last newline. NULL if it is
 * empty or unreadable. */
const char *crash_text(const struct crash_reader *reader, uint64_t address);
/* Whether the address is in libjvm, as a string literal of the JVM's is. */
bool crash_in_libjvm(const struct crash_reader *reader, uint64_t address);

/* Says how well a word fits what is sought, by peeking: 0 for not at all. */
typedef size_t crash_test(const struct crash_reader *reader, uint64_t word, const void *context);
/* The address of the innermost word of the thread's stack that fits, or 0. */
uint64_t crash_search_stack(const struct crash_reader *reader, const struct thread *thread,
                            crash_test *test, const void *context);
/* The value of a SYMBOL. In a stripped libjvm, that of the variable which fits best, or 0. */
uint64_t crash_find_variable(const struct crash_reader *reader, enum vm_item symbol,
                             crash_test *test);
/* The part of its stack that searches cover. */
struct range crash_live_stack(const struct crash_reader *reader, const struct thread *thread);

/* messages.c. Each is false, and sets nothing, if it finds no message. */
bool crash_read_jvm_error(const struct crash_reader *reader, const struct thread *thread);
bool crash_read_libc_message(const struct crash_reader *reader);
bool crash_read_cxx_exception(const struct crash_reader *reader, const struct stack_source *source);
/* Whether the thread has a VMError of JDK 8 on its stack, which only one that reports does. */
bool crash_has_error_object(const struct crash_reader *reader, const struct thread *thread);
/* The pending exception and the CompileTask of a JavaThread. */
void crash_read_java_thread(const struct crash_reader *reader, const struct java_thread *java);

/* places.c */
/* Sets what the crash has only where the CPU raised the signal. It needs the signal and address. */
void crash_describe_fault(const struct crash_reader *reader, const struct thread *thread,
                          const struct registers *registers);
/* The name of a thread of the JVM's own that runs no Java, or NULL. */
const char *crash_vm_thread_name(const struct crash_reader *reader, const struct thread *thread);
