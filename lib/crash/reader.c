#include "crash/reader.h"

#include "process/vouch.h"

/* The JVM's error handler and the C++ runtime take a small part of this. */
#define MAX_SEARCHED_STACK (256 * KIB)
#define MAX_SEARCHED_VARIABLES (8 * MIB)

struct crash_reader crash_reader_open(const struct target *target, struct jvm *jvm,
                                      struct report *report)
{
    return (struct crash_reader){.target = target,
                                 .memory = &target->memory,
                                 .peek = unrecorded_memory(target),
                                 .jvm = jvm,
                                 .word = target->arch->word_size,
                                 .arena = &report->arena,
                                 .crash = &report->crash};
}

const char *crash_text(const struct crash_reader *reader, uint64_t address)
{
    char text[MAX_CRASH_TEXT + 1] = {0};
    const bool whole = address && memory_string(reader->memory, address, text, MAX_CRASH_TEXT);
    size_t length = strlen(text);
    if (!length || (!whole && length < MAX_CRASH_TEXT))
        return NULL;
    vouch_for_bytes(reader->target, address, length + whole);
    /* A message may have been formatted on a stack, where only values can be vouched for. */
    for (uint64_t at = align_down(address, sizeof(uint32_t)); at <= address + length;
         at += sizeof(uint32_t))
        vouch_for_value(reader->target, memory_uint_or_zero(reader->peek, at, sizeof(uint32_t)));
    length -= text[length - 1] == '\n';
    return arena_printf(reader->arena, "%.*s%s", (int)length, text, whole ? "" : "...");
}

/* It may be linked into the program, so its name does not tell. */
static struct module *find_libjvm(const struct crash_reader *reader)
{
    return target_module_at(reader->target, vm_at(&reader->jvm->vm, CALL_STUB_RETURN, 0));
}

bool crash_in_libjvm(const struct crash_reader *reader, uint64_t address)
{
    const struct module *libjvm = find_libjvm(reader);
    return libjvm && address >= libjvm->start && address < libjvm->end;
}

struct range crash_live_stack(const struct crash_reader *reader, const struct thread *thread)
{
    const uint64_t sp =
        align_down(thread->registers.values[reader->target->arch->sp], reader->word);
    const struct mapping *mapping = mappings_find(&reader->target->mappings, sp);
    if (!mapping)
        return (struct range){0};
    const struct range stack = {sp, sp + MIN(mapping->end - sp, MAX_SEARCHED_STACK)};
    /* The kernel joins a stack's mapping with whatever lies above it. */
    return range_contains(stack, thread->thread_pointer)
               ? (struct range){sp, thread->thread_pointer}
               : stack;
}

uint64_t crash_search_stack(const struct crash_reader *reader, const struct thread *thread,
                            crash_test *test, const void *context)
{
    const struct range stack = crash_live_stack(reader, thread);
    for (uint64_t i = 0; i < (stack.end - stack.start) / reader->word; i++) {
        const uint64_t slot = stack.start + i * reader->word;
        const uint64_t word = memory_word_or_zero(reader->peek, slot);
        const struct mapping *mapping = mappings_find(&reader->target->mappings, word);
        if (mapping && mapping->writable && word % reader->word == 0 && test(reader, word, context))
            return slot;
    }
    return 0;
}

uint64_t crash_find_variable(const struct crash_reader *reader, enum vm_item symbol,
                             crash_test *test)
{
    struct vm *vm = &reader->jvm->vm;
    const struct module *libjvm = find_libjvm(reader);
    if (vm_has(vm, symbol) || !libjvm)
        return vm_get(vm, symbol, 0);
    /* .bss comes last. */
    const uint64_t end = align_down(libjvm->end, reader->word);
    uint64_t best = 0, best_fit = 0;
    for (uint64_t back = reader->word; back <= MAX_SEARCHED_VARIABLES; back += reader->word) {
        const struct mapping *home = mappings_find(&reader->target->mappings, end - back);
        if (!home || !home->writable)
            break;
        const uint64_t word = memory_word_or_zero(reader->peek, end - back);
        const struct mapping *mapping = mappings_find(&reader->target->mappings, word);
        const size_t fit = mapping && mapping->writable ? test(reader, word, NULL) : 0;
        if (fit > best_fit) {
            best = end - back;
            best_fit = fit;
        }
    }
    return best ? memory_word_or_zero(reader->memory, best) : 0;
}
