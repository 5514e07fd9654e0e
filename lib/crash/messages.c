/* The last words of a process, wherever the JVM, glibc and libstdc++ leave them. */
#include "crash/reader.h"
#include "hotspot/frames/method.h"
#include "process/vouch.h"
#include "report/origin.h"

/* VMErrorType (utilities/debug.hpp). Any other id is the number of a signal. */
#define INTERNAL_ERROR UINT32_C(0xe0000000)
enum { MALLOC_ERROR = 1, MMAP_ERROR, MPROTECT_ERROR, MAX_ERROR_KIND = 15 };

/* Where the members of VMError are (utilities/vmError.hpp). Any but `id` may be 0. */
struct error_places {
    uint64_t id, message, file, line, size;
    uint64_t detail; /* The text itself. */
};

static bool is_error_id(const struct memory *memory, uint64_t address)
{
    const uint64_t id = memory_uint_or_zero(memory, address, sizeof(uint32_t));
    return id >= INTERNAL_ERROR && id <= INTERNAL_ERROR + MAX_ERROR_KIND;
}

static bool holds_literal(const struct crash_reader *reader, uint64_t slot)
{
    return crash_in_libjvm(reader, memory_word_or_zero(reader->peek, slot));
}

/* In JDK 8, a VMError is an object on the stack. Its members, in words: */
enum {
    OBJECT_MESSAGE = 1,
    OBJECT_DETAIL,
    OBJECT_SIGINFO = 5,
    OBJECT_CONTEXT,
    OBJECT_FILE,
    OBJECT_LINE
};

static size_t is_error_object(const struct crash_reader *reader, uint64_t object, const void *stack)
{
    return range_contains(*(const struct range *)stack, object) &&
           is_error_id(reader->peek, object) &&
           holds_literal(reader, object + OBJECT_FILE * reader->word);
}

static uint64_t member(const struct memory *memory, uint64_t object, uint64_t index)
{
    return memory_word_or_zero(memory, object + index * memory->word_size);
}

/* That of a signal has no text, and points at the parts of a signal frame further out. */
static bool is_signal_object(const struct memory *memory, uint64_t object, struct range stack)
{
    const uint64_t id = memory_uint_or_zero(memory, object, sizeof(uint32_t));
    if (!signal_is_fatal((int32_t)id))
        return false;
    const struct range outwards = {object, stack.end};
    const uint64_t siginfo = member(memory, object, OBJECT_SIGINFO);
    uint64_t file = 1;
    return range_contains(outwards, siginfo) &&
           range_contains(outwards, member(memory, object, OBJECT_CONTEXT)) &&
           memory_word(memory, object + OBJECT_FILE * (uint64_t)memory->word_size, &file) &&
           !file && !member(memory, object, OBJECT_MESSAGE) &&
           !member(memory, object, OBJECT_DETAIL) &&
           memory_uint_or_zero(memory, siginfo, sizeof(uint32_t)) == id;
}

static size_t is_any_object(const struct crash_reader *reader, uint64_t object, const void *context)
{
    const struct range *stack = context;
    return is_error_object(reader, object, stack) ||
           (range_contains(*stack, object) && is_signal_object(reader->peek, object, *stack));
}

bool crash_has_error_object(const struct crash_reader *reader, const struct thread *thread)
{
    const struct range stack = crash_live_stack(reader, thread);
    const uint64_t slot = crash_search_stack(reader, thread, is_any_object, &stack);
    if (!slot)
        return false;
    /* For the record. `crash_read_jvm_error` reads the other kind. */
    const uint64_t object = memory_word_or_zero(reader->memory, slot);
    vouch_for_value(reader->target, memory_uint_or_zero(reader->peek, object, sizeof(uint32_t)));
    is_signal_object(reader->memory, object, stack);
    return true;
}

static struct error_places places_in_object(const struct crash_reader *reader, uint64_t object)
{
    const uint64_t word = reader->word;
    if (!object || !is_error_id(reader->peek, object))
        return (struct error_places){0};
    return (struct error_places){
        .id = object,
        .message = object + OBJECT_MESSAGE * word,
        .file = object + OBJECT_FILE * word,
        .line = object + OBJECT_LINE * word,
        .detail = memory_word_or_zero(reader->memory, object + OBJECT_DETAIL * word)};
}

/* The tables give only VMError::_thread. GCC lays the statics out in reverse: _size, _lineno,
 * _filename, three pointers, _thread, then _detail_msg[1024], which is aligned, _message and _id.
 */
static struct error_places places_around(const struct crash_reader *reader, uint64_t thread)
{
    enum { DETAIL_SIZE = 1024, REACH = 8 };
    const uint64_t word = reader->word;
    struct error_places places = {0};
    for (uint64_t i = 1; i <= REACH; i++) {
        const uint64_t detail = thread + i * word, file = thread - i * word;
        if (!places.id && is_error_id(reader->peek, detail + DETAIL_SIZE + word)) {
            places.detail = detail;
            places.message = detail + DETAIL_SIZE;
            places.id = places.message + word;
        }
        char path[MAX_CRASH_TEXT];
        if (!places.file && holds_literal(reader, file) &&
            memory_string(reader->peek, memory_word_or_zero(reader->peek, file), path,
                          sizeof path) &&
            (strstr(path, ".cpp") || strstr(path, ".hpp"))) {
            places.file = file;
            places.line = file - word;
        }
    }
    return places;
}

static struct error_places find_error(const struct crash_reader *reader,
                                      const struct thread *thread)
{
    struct vm *vm = &reader->jvm->vm;
    if (vm_has(vm, ERROR_ID))
        return (struct error_places){vm_at(vm, ERROR_ID, 0),   vm_at(vm, ERROR_MESSAGE, 0),
                                     vm_at(vm, ERROR_FILE, 0), vm_at(vm, ERROR_LINE, 0),
                                     vm_at(vm, ERROR_SIZE, 0), vm_at(vm, ERROR_DETAIL, 0)};
    if (vm_has(vm, ERROR_OBJECT))
        return places_in_object(reader, vm_get(vm, ERROR_OBJECT, 0));
    if (vm_has(vm, CRASHING_THREAD))
        return places_around(reader, vm_at(vm, CRASHING_THREAD, 0));
    const struct range stack = crash_live_stack(reader, thread);
    const uint64_t slot = crash_search_stack(reader, thread, is_error_object, &stack);
    return places_in_object(reader, memory_word_or_zero(reader->memory, slot));
}

static const char *join(struct arena *arena, const char *head, const char *tail)
{
    return head && tail ? arena_printf(arena, "%s: %s", head, tail) : head ?: tail;
}

/* A program can put any of its data into the text of an exception. */
#define TEXT_LEFT_OUT "(a pack leaves out its text)"

static bool leaves_out_text(const struct crash_reader *reader)
{
    return reader->target->is_for_pack || reader->target->capture.kind == CAPTURE_PACK;
}

/* Exceptions::debug_check_abort quotes the exception. */
static const char *error_detail(const struct crash_reader *reader, uint64_t address)
{
    char start[sizeof "Saw "] = "";
    memory_read(reader->peek, address, start, sizeof start - 1);
    return leaves_out_text(reader) && strcmp(start, "Saw ") == 0 ? NULL
                                                                 : crash_text(reader, address);
}

static const char *text_behind(const struct crash_reader *reader, uint64_t slot)
{
    return crash_text(reader, memory_word_or_zero(reader->memory, slot));
}

/* An int on a stack shares its word with padding, so it would be withheld from a small core. */
static uint32_t read_int(const struct crash_reader *reader, uint64_t address)
{
    const uint64_t value = memory_uint_or_zero(reader->memory, address, sizeof(uint32_t));
    vouch_for_value(reader->target, value);
    return (uint32_t)value;
}

bool crash_read_jvm_error(const struct crash_reader *reader, const struct thread *thread)
{
    static const char *const CALLS[] = {
        [MALLOC_ERROR] = "malloc", [MMAP_ERROR] = "mmap", [MPROTECT_ERROR] = "mprotect"};
    struct report_crash *crash = reader->crash;
    const struct error_places places = find_error(reader, thread);
    if (!places.id || !is_error_id(reader->peek, places.id))
        return false;
    const uint32_t kind = read_int(reader, places.id) - INTERNAL_ERROR;
    const char *file = text_behind(reader, places.file);
    crash->file = file ? lbasename(file) : NULL;
    crash->line = file ? read_int(reader, places.line) : 0;
    crash->message = join(reader->arena, text_behind(reader, places.message),
                          error_detail(reader, places.detail));
    /* Older JDKs give it no id of its own. */
    crash->cause = crash->message && strstr(crash->message, "OutOfMemory encountered")
                       ? CAUSE_JAVA_OUT_OF_MEMORY
                       : CAUSE_JVM_ERROR;
    if (kind >= ARRAY_SIZE(CALLS) || !CALLS[kind])
        return true;
    const uint64_t size = memory_word_or_zero(reader->memory, places.size);
    crash->cause = CAUSE_JVM_NATIVE_MEMORY;
    crash->message =
        join(reader->arena,
             size ? arena_printf(reader->arena, "%s of %" PRIu64 " bytes failed", CALLS[kind], size)
                  : arena_printf(reader->arena, "%s failed", CALLS[kind]),
             crash->message);
    return true;
}

/* __abort_msg points at a struct abort_msg_s (glibc's include/stdlib.h): a size, then the text. */
bool crash_read_libc_message(const struct crash_reader *reader)
{
    VEC_EACH (module, &reader->target->modules) {
        uint64_t variable, record;
        if (!module_is_libc(module->path) || !starts_with(lbasename(module->path), "libc") ||
            !target_find_symbol(reader->target, module, "__abort_msg", &variable) ||
            !(record = memory_word_or_zero(reader->memory, variable)) ||
            !(reader->crash->message = crash_text(reader, record + sizeof(uint32_t))))
            continue;
        reader->crash->cause = CAUSE_LIBC;
        return true;
    }
    return false;
}

/* A thrown object follows its _Unwind_Exception, which ends a __cxa_exception, which follows a
 * count of references (libsupc++/unwind-cxx.h). std::rethrow_exception makes a dependent header,
 * which has the object's address in place of the type. */
#define PRIMARY_EXCEPTION UINT64_C(0x474e5543432b2b00) /* "GNUCC++\0" */
#define DEPENDENT_EXCEPTION (PRIMARY_EXCEPTION + 1)
enum { UNWIND_HEADER_SIZE = 32, REFERENCES_BELOW = 16, HANDLER_COUNT_WORD = 5 };
enum { MAX_REFERENCES = 1000, MAX_TYPES_VISITED = 64 };

static uint64_t exception_start(const struct crash_reader *reader, uint64_t unwind_header)
{
    return unwind_header - (reader->word == sizeof(uint64_t) ? 80 : 48);
}

/* The object of an exception that is being handled, as it is in std::terminate; or 0. Stacks keep
 * pointers to those that are over, but `free` has overwritten their count of references. */
static uint64_t thrown_object(const struct crash_reader *reader, const struct memory *memory,
                              uint64_t unwind_header)
{
    const uint64_t kind = memory_uint_or_zero(memory, unwind_header, sizeof kind);
    const uint64_t start = exception_start(reader, unwind_header);
    if ((kind != PRIMARY_EXCEPTION && kind != DEPENDENT_EXCEPTION) ||
        !memory_uint_or_zero(memory, start + HANDLER_COUNT_WORD * reader->word, sizeof(uint32_t)))
        return 0;
    const uint64_t object = kind == PRIMARY_EXCEPTION ? unwind_header + UNWIND_HEADER_SIZE
                                                      : memory_word_or_zero(memory, start);
    const uint64_t references = memory_word_or_zero(
        memory, exception_start(reader, object - UNWIND_HEADER_SIZE) - REFERENCES_BELOW);
    return references && references <= MAX_REFERENCES ? object : 0;
}

static size_t is_exception(const struct crash_reader *reader, uint64_t word, const void *unused)
{
    (void)unused;
    return thrown_object(reader, reader->peek, word) != 0;
}

/* The mangled name in a std::type_info; empty if it is unreadable. */
static const char *type_name(const struct crash_reader *reader, uint64_t type)
{
    const char *name = text_behind(reader, type + reader->word) ?: "";
    return name + (*name == '*'); /* The mark of a type that is local to its file. */
}

/* Only std::runtime_error and std::logic_error are known to keep what() in their first member.
 * The kinds of type_info, and their bases, are those of the Itanium C++ ABI, section 2.9.5. */
static const char *exception_text(const struct crash_reader *reader, uint64_t type, uint64_t object,
                                  size_t *visits)
{
    enum { VIRTUAL_BASE = 1, OFFSET_SHIFT = 8 };
    const struct memory *memory = reader->memory;
    const uint64_t word = reader->word, members = type + 2 * word;
    if (++*visits > MAX_TYPES_VISITED)
        return NULL;
    const char *name = type_name(reader, type);
    if (strcmp(name, "PKc") == 0)
        return text_behind(reader, object);
    if (strcmp(name, "St13runtime_error") == 0 || strcmp(name, "St11logic_error") == 0)
        return text_behind(reader, object + word);
    const char *kind =
        type_name(reader, memory_word_or_zero(memory, memory_word_or_zero(memory, type) - word));
    if (strstr(kind, "__si_class_type_info"))
        return exception_text(reader, memory_word_or_zero(memory, members), object, visits);
    const uint64_t count = strstr(kind, "__vmi_class_type_info")
                               ? memory_uint_or_zero(memory, members + 4, sizeof(uint32_t))
                               : 0;
    const char *text = NULL;
    for (uint64_t i = 0; !text && i < MIN(count, MAX_TYPES_VISITED); i++) {
        const uint64_t base = members + 8 + i * 2 * word;
        const uint64_t flags = memory_word_or_zero(memory, base + word);
        if (!(flags & VIRTUAL_BASE))
            text = exception_text(reader, memory_word_or_zero(memory, base),
                                  object + (flags >> OFFSET_SHIFT), visits);
    }
    return text;
}

bool crash_read_cxx_exception(const struct crash_reader *reader, const struct stack_source *source)
{
    struct report_crash *crash = reader->crash;
    const uint64_t slot = crash_search_stack(reader, source->thread, is_exception, NULL);
    const uint64_t object =
        slot ? thrown_object(reader, reader->memory, memory_word_or_zero(reader->memory, slot)) : 0;
    if (!object)
        return false;
    const uint64_t type =
        memory_word_or_zero(reader->memory, exception_start(reader, object - UNWIND_HEADER_SIZE));
    const char *name = type_name(reader, type);
    if (!*name)
        return false;
    size_t visits = 0;
    crash->cause = CAUSE_CXX_EXCEPTION;
    crash->exception_type =
        source->unwinder ? source->unwinder->name_type(source->unwinder->self, name, reader->arena)
                         : name;
    crash->message = join(reader->arena, crash->exception_type,
                          leaves_out_text(reader) ? TEXT_LEFT_OUT
                                                  : exception_text(reader, type, object, &visits));
    return true;
}

static void read_compilation(const struct crash_reader *reader, const struct java_thread *java)
{
    struct vm *vm = &reader->jvm->vm;
    if (!vm_has(vm, COMPILER_ENVIRONMENT) || !vm_has(vm, COMPILER_TASK))
        return;
    /* Other JavaThreads end before this field. A ciEnv is an object on its compiler's stack. */
    const uint64_t field = vm_at(vm, COMPILER_ENVIRONMENT, java->address);
    if (!range_contains(java->stack, memory_word_or_zero(reader->peek, field)))
        return;
    const uint64_t task =
        vm_get(vm, COMPILER_TASK, vm_get(vm, COMPILER_ENVIRONMENT, java->address));
    const struct method *method = method_at(reader->jvm, vm_get(vm, TASK_METHOD, task));
    if (method)
        reader->crash->compiling = (struct crash_compilation){
            method->frame.function, method->frame.signature, (uint32_t)vm_get(vm, TASK_ID, task),
            (uint32_t)vm_get(vm, TASK_LEVEL, task), (int32_t)vm_get(vm, TASK_OSR_BCI, task)};
}

void crash_read_java_thread(const struct crash_reader *reader, const struct java_thread *java)
{
    struct java_heap *heap = reader->jvm->heap;
    read_compilation(reader, java);
    if (!vm_has(heap->vm, THREAD_PENDING_OOP) || heap_is_sliding(heap))
        return;
    const uint64_t exception = oop_in_vm_field(heap, THREAD_PENDING_OOP, java->address, false);
    if (field_address(heap, exception, JF_THROWABLE_MESSAGE))
        reader->crash->java_exception =
            join(reader->arena, oop_klass(heap, exception)->name,
                 leaves_out_text(reader)
                     ? TEXT_LEFT_OUT
                     : java_string_text(heap, field_object(heap, exception, JF_THROWABLE_MESSAGE)));
}
