#include "capture/small/sieve.h"

enum {
    /* One random word in 2^41 is this small. A word of 4 bytes needs a lower limit. */
    SMALL_BITS = 22,
    SMALL_BITS_NARROW = 16,
    NARROW_SIZE = 4,
    /* How far from a pointer the fields lie that are read through it. */
    REACH_BELOW = 64,
    REACH_ABOVE = 1024,
    CHUNK = 4096,
    MAX_REGISTER_WORDS = 64,
};

static void ignore_bytes(struct voucher *self, struct range range, const char *name)
{
    (void)self, (void)range, (void)name;
}

static void take_value(struct voucher *self, uint64_t value)
{
    sieve_allow((struct sieve *)self, value);
}

static void take_frames(struct voucher *self, struct range range)
{
    if (range.start < range.end)
        ranges_add(&((struct sieve *)self)->frozen_frames, range.start, range.end);
}

void sieve_init(struct sieve *sieve, const struct target *target)
{
    *sieve = (struct sieve){.voucher = {ignore_bytes, take_value, take_frames, &target->memory, 0},
                            .target = target};
}

void sieve_free(struct sieve *sieve)
{
    addrmap_free(&sieve->values);
    VEC_FREE(&sieve->frozen_frames);
}

void sieve_allow(struct sieve *sieve, uint64_t value)
{
    if (!addrmap_find(&sieve->values, value))
        addrmap_add(&sieve->values, value, 0);
}

void sieve_allow_threads(struct sieve *sieve)
{
    const struct target *target = sieve->target;
    VEC_EACH (thread, &target->threads) {
        sieve_allow(sieve, (uint32_t)thread->tid);
        sieve_allow(sieve, thread->registers.pc);
        sieve_allow(sieve, thread->registers.values[target->arch->sp]);
        if (mappings_find(&target->mappings, thread->futex_address))
            sieve_allow(sieve, thread->futex_address);
    }
}

bool is_small_number(uint64_t value, size_t width)
{
    const int64_t limit = INT64_C(1) << (width > NARROW_SIZE ? SMALL_BITS : SMALL_BITS_NARROW);
    const int64_t number = sign_extend(value, width);
    return number > -limit && number < limit;
}

static bool was_followed(const struct byte_set *kept, uint64_t address)
{
    AUTO_VEC range_set near = {0};
    const uint64_t lowest = MAX(address, REACH_BELOW) - REACH_BELOW;
    byte_set_within(kept, (struct range){lowest, address + REACH_ABOVE + 1}, &near);
    return near.count;
}

static bool is_address(const struct target *target, const struct byte_set *kept, uint64_t word)
{
    const uint64_t signature = target->threads.count ? target->threads.items[0].signature_mask : 0;
    const uint64_t address = word & ~signature;
    /* The end of a block is an address too, and a call may be the last instruction of its code. */
    const struct mapping *mapping = mappings_find(&target->mappings, address);
    const struct mapping *before = mapping && address > mapping->start
                                       ? mapping
                                       : mappings_find(&target->mappings, address - 1);
    /* Much of the first 4 GiB can be mapped, so any 4 bytes of data may seem to point there. */
    const bool is_mapped = word == address && (mapping || before);
    return (is_mapped && word > UINT32_MAX) || (before && before->executable) ||
           (mapping && mapping->executable) || target_module_at(target, address) ||
           (is_mapped && was_followed(kept, word));
}

bool sieve_passes(const struct sieve *sieve, const struct byte_set *kept, uint64_t word)
{
    return is_small_number(word, sieve->target->arch->word_size) ||
           is_address(sieve->target, kept, word) || addrmap_find(&sieve->values, word);
}

/* Compiled code spills a narrow reference into half of a slot, whatever the other half holds. */
static void sieve_halves(const struct sieve *sieve, uint64_t address, struct span bytes,
                         range_set *withheld)
{
    for (size_t at = 0, size; at < bytes.size; at += size) {
        size = MIN(bytes.size - at, NARROW_SIZE - (address + at) % NARROW_SIZE);
        if (size < NARROW_SIZE || !addrmap_find(&sieve->values, span_uint(bytes, at, size)))
            ranges_add(withheld, address + at, address + at + size);
    }
}

void sieve_memory(const struct sieve *sieve, const struct byte_set *kept, struct range range,
                  range_set *withheld)
{
    const struct memory *memory = &sieve->target->memory;
    const size_t word = memory->word_size;
    uint8_t chunk[CHUNK];
    for (uint64_t start = range.start, wanted; start < range.end; start += wanted) {
        wanted = MIN(range.end - start, CHUNK - start % CHUNK);
        const struct span bytes = {chunk, memory->read(memory->source, start, chunk, wanted)};
        for (size_t at = 0, size; at < bytes.size; at += size) {
            size = MIN(bytes.size - at, word - (start + at) % word);
            if (size < word || !sieve_passes(sieve, kept, span_uint(bytes, at, size)))
                sieve_halves(sieve, start + at, span_slice(bytes, at, size), withheld);
        }
    }
}

uint64_t sieve_registers(const struct sieve *sieve, const struct byte_set *kept,
                         const struct thread *thread)
{
    const size_t word = sieve->target->arch->word_size;
    uint64_t words = 0;
    for (size_t i = 0; i < MIN(thread->general.size / word, MAX_REGISTER_WORDS); i++)
        if (!sieve_passes(sieve, kept, span_uint(thread->general, i * word, word)))
            words |= UINT64_C(1) << i;
    return words;
}

struct thread thread_withholding(const struct arch *arch, struct thread thread, uint64_t words,
                                 struct arena *arena)
{
    if (!words)
        return thread;
    uint8_t *general = arena_copy(arena, thread.general.data, thread.general.size);
    for (; words; words &= words - 1)
        memset(general + (size_t)__builtin_ctzll(words) * arch->word_size, FILLER, arch->word_size);
    thread.general.data = general;
    arch_decode_thread(arch, &thread);
    return thread;
}

static size_t read_withholding(void *source, uint64_t address, void *out, size_t size)
{
    const struct withholding *withholding = source;
    if (withholding->kept) {
        const struct range *kept = ranges_find(withholding->kept, address);
        size = kept ? MIN(size, kept->end - address) : 0;
    }
    size = withholding->source.read(withholding->source.source, address, out, size);
    const range_set *withheld = withholding->withheld;
    for (size_t i = VEC_COUNT_UP_TO(withheld, end, address);
         i < withheld->count && withheld->items[i].start < address + size; i++) {
        const uint64_t start = MAX(withheld->items[i].start, address);
        memset((uint8_t *)out + (start - address), FILLER,
               MIN(withheld->items[i].end, address + size) - start);
    }
    return size;
}

struct memory withholding_memory(struct withholding *withholding)
{
    return (struct memory){read_withholding, withholding, withholding->source.word_size};
}
