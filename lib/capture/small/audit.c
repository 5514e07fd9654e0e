#include "capture/small/audit.h"

#include "instructions/instruction.h"

#include <xxhash.h>

/* More single bytes than this in a row are a text or a key, and not a few flags. */
enum { MAX_FLAG_RUN = 4 };

struct named_range {
    struct range range;
    const char *name;
};

struct audit {
    struct voucher voucher;
    struct sieve sieve;
    struct byte_set read, harmless, single_bytes;
    VEC(struct named_range) names;
};

static void take_bytes(struct voucher *self, struct range range, const char *name)
{
    struct audit *audit = (struct audit *)self;
    if (name)
        VEC_PUSH(&audit->names, (struct named_range){range, name});
    else
        byte_set_add(&audit->harmless, range.start, range.end - range.start);
}

static void take_value(struct voucher *self, uint64_t value)
{
    sieve_allow(&((struct audit *)self)->sieve, value);
}

/* How many bytes at `pc` are an instruction. What follows it may be a pool of constants, and a JIT
 * compiler puts a `static final long` into the instruction itself. */
static size_t instruction_extent(const struct target *target, uint64_t pc, struct span code)
{
    enum { MOVABS_OPCODE = 0xb848, MOVABS_MASK = 0xf8f8, MOVABS_OPCODE_SIZE = 2 };
    const struct mapping *mapping = mappings_find(&target->mappings, pc);
    if (!mapping || !mapping->executable)
        return 0;
    if (target->arch->id == ARCH_X86_64 &&
        (span_uint(code, 0, MOVABS_OPCODE_SIZE) & MOVABS_MASK) == MOVABS_OPCODE) {
        const uint64_t constant = span_uint(code, MOVABS_OPCODE_SIZE, sizeof constant);
        if (!is_small_number(constant, sizeof constant) &&
            !mappings_find(&target->mappings, constant))
            return MOVABS_OPCODE_SIZE;
    }
    struct instruction instruction;
    instruction_read(target->arch, &target->memory, pc, &instruction);
    return MIN(instruction.size, code.size);
}

/* Only here is the width of a read known. Whole words are judged at the end. */
static size_t read_audited(void *source, uint64_t address, void *out, size_t size)
{
    struct audit *audit = source;
    const struct target *target = audit->sieve.target;
    const struct span got = {out, target->memory.read(target->memory.source, address, out, size)};
    byte_set_add(&audit->read, address, got.size);
    if (size == 1)
        byte_set_add(&audit->single_bytes, address, got.size);
    else if (size == MAX_INSTRUCTION_SIZE)
        byte_set_add(&audit->harmless, address, instruction_extent(target, address, got));
    else if (size <= sizeof(uint32_t) && got.size &&
             is_small_number(span_uint(got, 0, got.size), got.size))
        byte_set_add(&audit->harmless, address, got.size);
    return got.size;
}

struct audit *audit_begin(const struct target *target, struct target *view)
{
    struct audit *audit = xcalloc(1, sizeof *audit);
    audit->voucher =
        (struct voucher){.bytes = take_bytes, .value = take_value, .unrecorded = &target->memory};
    sieve_init(&audit->sieve, target);
    sieve_allow_threads(&audit->sieve);
    view->memory = (struct memory){read_audited, audit, target->memory.word_size};
    view->voucher = &audit->voucher;
    return audit;
}

static void add_name(struct addrmap *names, const char *text, size_t length)
{
    const uint64_t hash = XXH3_64bits(text, length);
    if (!addrmap_find(names, hash))
        addrmap_add(names, hash, 0);
}

/* A Java frame's module is "name@version", from two strings. */
static void add_module_names(struct addrmap *names, const struct report_thread *thread)
{
    const char *last = NULL;
    for (size_t i = 0; i < thread->frame_count; i++) {
        const char *module = thread->frames[i].module;
        if (thread->frames[i].kind != FRAME_JAVA || !module || module == last)
            continue;
        last = module;
        const size_t length = strcspn(module, "@");
        add_name(names, module, length);
        if (module[length])
            add_name(names, module + length + 1, strlen(module + length + 1));
    }
}

static void accept_printed_names(struct audit *audit, const struct report *report)
{
    struct addrmap printed = {0};
    VEC_EACH (thread, &report->threads) {
        if ((*thread)->name)
            add_name(&printed, (*thread)->name, strlen((*thread)->name));
        add_module_names(&printed, *thread);
    }
    VEC_EACH (named, &audit->names)
        if (addrmap_find(&printed, XXH3_64bits(named->name, strlen(named->name))))
            take_bytes(&audit->voucher, named->range, NULL);
    addrmap_free(&printed);
    VEC_FREE(&audit->names);
}

static range_set find_harmless(struct audit *audit, const struct report *report)
{
    accept_printed_names(audit, report);
    range_set runs = byte_set_ranges(&audit->single_bytes);
    VEC_EACH (run, &runs)
        if (run->end - run->start <= MAX_FLAG_RUN)
            take_bytes(&audit->voucher, *run, NULL);
    VEC_FREE(&runs);
    return byte_set_ranges(&audit->harmless);
}

/* The code and constants of a library are the same in every process. */
static bool is_program_file(const struct target *target, struct range range)
{
    const struct mapping *mapping = mappings_find(&target->mappings, range.start);
    return target_module_at(target, range.start) && target_module_at(target, range.end - 1) &&
           (!mapping || (!mapping->writable && range.end <= mapping->end));
}

struct audit_result audit_finish(struct audit *audit, const struct report *report)
{
    const struct target *target = audit->sieve.target;
    struct audit_result result = {.read = byte_set_ranges(&audit->read)};
    range_set harmless = find_harmless(audit, report), failed = {0};
    VEC_EACH (range, &result.read)
        if (!ranges_cover(&harmless, *range) && !is_program_file(target, *range))
            sieve_memory(&audit->sieve, &audit->read, *range, &failed);
    ranges_subtract(&failed, &harmless, &result.doubtful);
    VEC_EACH (thread, &target->threads)
        VEC_PUSH(&result.registers, sieve_registers(&audit->sieve, &audit->read, thread));
    VEC_FREE(&failed);
    VEC_FREE(&harmless);
    byte_set_free(&audit->read);
    byte_set_free(&audit->harmless);
    byte_set_free(&audit->single_bytes);
    sieve_free(&audit->sieve);
    free(audit);
    return result;
}
