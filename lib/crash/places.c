/* Says what an address points to, without saying the address.
 *
 * A pack keeps each word that its report depends on. So all values that may be data get one
 * description, which is also that of the filler that a small core has in their place. */
#include "crash/reader.h"
#include "process/vouch.h"

#include <ctype.h>

enum { SMALL_NUMBER = 1 << 16, FAULT_REACH = 4096, MAX_STUBS = 16384, MAX_THREAD_NAME = 64 };

/* A StubCodeDesc (runtime/stubCodeGenerator.hpp), in words. In JDK 8, _index precedes _begin. */
enum { STUB_NEXT, STUB_GROUP, STUB_NAME, STUB_BEGIN };

static struct range stub_code(const struct crash_reader *reader, const struct memory *memory,
                              uint64_t stub)
{
    uint64_t begin = stub + STUB_BEGIN * reader->word;
    if (!code_cache_contains(&reader->jvm->code, memory_word_or_zero(memory, begin)))
        begin += reader->word;
    return (struct range){memory_word_or_zero(memory, begin),
                          memory_word_or_zero(memory, begin + reader->word)};
}

static size_t count_stubs(const struct crash_reader *reader, uint64_t stub, const void *unused)
{
    const struct memory *peek = reader->peek;
    size_t count = 0;
    (void)unused;
    for (; count < MAX_STUBS &&
           crash_in_libjvm(reader, memory_word_or_zero(peek, stub + STUB_NAME * reader->word)) &&
           code_cache_contains(&reader->jvm->code, stub_code(reader, peek, stub).start);
         stub = memory_word_or_zero(peek, stub))
        count++;
    return count;
}

/* A pack has only what was read for the record, so the search must end at the same stub there. */
static const char *stub_name(const struct crash_reader *reader, uint64_t pc)
{
    const struct blob *blob = code_cache_blob(&reader->jvm->code, pc);
    if (!blob || blob->kind == BLOB_NMETHOD || blob->kind == BLOB_INTERPRETER)
        return NULL;
    uint64_t stub = crash_find_variable(reader, STUB_DESCRIPTIONS, count_stubs);
    for (size_t i = 0; stub && i < MAX_STUBS; i++) {
        const uint64_t name = memory_word_or_zero(reader->memory, stub + STUB_NAME * reader->word);
        if (range_contains(stub_code(reader, reader->memory, stub), pc))
            return crash_text(reader, name);
        stub = memory_word_or_zero(reader->memory, stub);
    }
    return NULL;
}

static const char *describe_code(const struct crash_reader *reader, uint64_t pc)
{
    const struct blob *blob = code_cache_blob(&reader->jvm->code, pc);
    if (blob && blob->kind == BLOB_INTERPRETER)
        return "the interpreter";
    const struct site *site = blob ? site_of_instruction(reader->jvm, blob, pc, false) : NULL;
    return site
               ? arena_printf(reader->arena, "the code of %s", site->calls[0].frame.function ?: "?")
               : "the code cache";
}

static bool is_object(const struct crash_reader *reader, uint64_t value)
{
    struct target unrecorded = target_view(reader->target, *reader->peek);
    unrecorded.voucher = NULL;
    struct arena names = {0};
    AUTO_FREE struct vm *vm = xmalloc(sizeof *vm);
    struct java_heap heap;
    vm_init(vm, &unrecorded, reader->jvm->vm.tables, &names);
    java_heap_init(&heap, vm);
    const bool found = oop_klass(&heap, value) != NULL;
    java_heap_deinit(&heap);
    arena_free(&names);
    return found;
}

static const char *describe_in_jvm(const struct crash_reader *reader, uint64_t value)
{
    struct java_heap *heap = reader->jvm->heap;
    if (code_cache_contains(&reader->jvm->code, value))
        return describe_code(reader, value);
    VEC_EACH (java, &reader->jvm->threads) {
        if (value == java->address)
            return arena_printf(reader->arena, "the JavaThread of tid %" PRId32, java->tid);
        if (range_contains(java->stack, value))
            return arena_printf(reader->arena, "the stack of tid %" PRId32, java->tid);
    }
    /* ZGC maps its heap from a file in memory. */
    const struct mapping *mapping = mappings_find(&reader->target->mappings, value);
    const bool may_be_object =
        heap_contains(heap, value) || (heap->gc.collector->colours_pointers && mapping);
    const struct klass *klass =
        may_be_object && value % sizeof(uint64_t) == 0 && is_object(reader, value)
            ? oop_klass(heap, value)
            : NULL;
    if (klass)
        return arena_printf(reader->arena, "an object of %s", klass->name);
    return heap_contains(heap, value) && mapping && value > UINT32_MAX ? "inside the Java heap"
                                                                       : NULL;
}

/* NULL if the value may be data. */
static const char *describe_known(const struct crash_reader *reader, const struct thread *thread,
                                  const struct registers *registers, uint64_t value)
{
    const struct target *target = reader->target;
    const int64_t number = sign_extend(value, reader->word);
    if (number > -SMALL_NUMBER && number < SMALL_NUMBER)
        return value ? "a small number" : "null";
    const struct module *module = target_module_at(target, value);
    if (module)
        return arena_printf(reader->arena, "%s+0x%" PRIx64, lbasename(module->path),
                            value - module->start);
    const char *in_jvm = reader->jvm ? describe_in_jvm(reader, value) : NULL;
    if (in_jvm)
        return in_jvm;
    const struct mapping *mapping = mappings_find(&target->mappings, value);
    const uint64_t sp = registers->values[target->arch->sp];
    if (mapping && mapping == mappings_find(&target->mappings, sp) &&
        value - (sp - FAULT_REACH) < SMALL_NUMBER)
        return arena_printf(reader->arena, "the stack of tid %" PRId32, thread->tid);
    if (reader->crash->has_address && reader->crash->address - value < FAULT_REACH)
        return mapping ? "the memory at fault" : "unmapped, at the fault";
    /* Any four bytes of data may seem to point into the first 4 GiB. */
    if (!mapping || value <= UINT32_MAX)
        return NULL;
    return mapping->readable ? "native memory" : "inaccessible memory";
}

static const char *describe(const struct crash_reader *reader, const struct thread *thread,
                            const struct registers *registers, uint64_t value)
{
    const char *known = describe_known(reader, thread, registers, value);
    if (known)
        vouch_for_value(reader->target, value);
    return known ?: "unmapped or unknown";
}

/* A word on a stack is withheld by halves. */
static bool is_withheld(const struct target *target, uint64_t value)
{
    const uint32_t filler = FILLER * UINT32_C(0x01010101);
    return (target->capture.kind == CAPTURE_STACKS || target->capture.kind == CAPTURE_PACK) &&
           ((uint32_t)value == filler || value >> 32 == filler);
}

void crash_describe_fault(const struct crash_reader *reader, const struct thread *thread,
                          const struct registers *registers)
{
    const struct target *target = reader->target;
    const struct arch *arch = target->arch;
    struct report_crash *crash = reader->crash;
    crash->pc = registers->pc;
    crash->stub = reader->jvm ? stub_name(reader, registers->pc) : NULL;
    crash->instruction = crash->stub ? arena_printf(reader->arena, "the stub %s", crash->stub)
                                     : describe(reader, thread, registers, registers->pc);
    crash->registers = arena_alloc(reader->arena, arch->register_count * sizeof *crash->registers);
    crash->register_count = 0;
    crash->register_size = arch->word_size;
    for (unsigned i = 0; i < arch->register_count; i++)
        if (registers_has(registers, i))
            crash->registers[crash->register_count++] = (struct crash_register){
                arch->register_names[i], describe(reader, thread, registers, registers->values[i]),
                registers->values[i], is_withheld(target, registers->values[i])};
    const struct mapping *mapping = mappings_find(&target->mappings, crash->address);
    if (crash->signal == SIGBUS && crash->has_address && mapping && names_file(mapping->path)) {
        vouch_for_path(target, mapping);
        crash->mapped_file = arena_strdup(reader->arena, mapping->path);
        crash->mapped_offset = mapping->offset + (crash->address - mapping->start);
    }
}

/* Whether it is the Thread whose stack holds `*sp`. Its bounds are fields of Thread itself. */
static size_t is_thread_of(const struct crash_reader *reader, uint64_t object, const void *sp)
{
    struct vm *vm = &reader->jvm->vm;
    const uint64_t base = memory_word_or_zero(reader->peek, vm_at(vm, THREAD_STACK_BASE, object));
    const uint64_t size = memory_word_or_zero(reader->peek, vm_at(vm, THREAD_STACK_SIZE, object));
    return size <= GIB &&
           range_contains((struct range){base - size, base}, *(const uint64_t *)sp) &&
           crash_in_libjvm(reader, memory_word_or_zero(reader->peek, object));
}

/* Not every Thread is a NamedThread, and only its vtable's symbol would say so. */
static bool holds_thread_name(const struct crash_reader *reader, uint64_t field)
{
    char name[MAX_THREAD_NAME];
    if (!memory_string(reader->peek, memory_word_or_zero(reader->peek, field), name, sizeof name))
        return false;
    for (const char *letter = name; *letter; letter++)
        if (!isprint((unsigned char)*letter))
            return false;
    return isupper((unsigned char)*name) && strlen(name) > 3;
}

const char *crash_vm_thread_name(const struct crash_reader *reader, const struct thread *thread)
{
    struct vm *vm = &reader->jvm->vm;
    const uint64_t sp = thread->registers.values[reader->target->arch->sp];
    const uint64_t slot =
        vm_has(vm, NAMED_THREAD_NAME) ? crash_search_stack(reader, thread, is_thread_of, &sp) : 0;
    if (!slot)
        return NULL;
    const uint64_t object = memory_word_or_zero(reader->memory, slot);
    vm_thread_stack(vm, object); /* For the record. */
    const char *class_name =
        vm_tables_class_of(vm->tables, memory_word_or_zero(reader->memory, object));
    if (class_name && strcmp(class_name, "WatcherThread") == 0)
        return "VM Periodic Task Thread";
    return holds_thread_name(reader, vm_at(vm, NAMED_THREAD_NAME, object))
               ? crash_text(reader, vm_get(vm, NAMED_THREAD_NAME, object))
               : NULL;
}
