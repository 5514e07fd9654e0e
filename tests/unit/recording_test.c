/* Seeded property tests of the way from a read to a small core and back: packed pages, the
 * recorder, and scraps. */
#include "capture/small/recorder.h"
#include "core/scraps.h"
#include "format/core_note.h"
#include "live/page_copy.h"
#include "run.h"

#include <sys/mman.h>

enum { SPACE = 5 * 4096, READS = 300, SEEDS = 50 };
#define BASE UINT64_C(0x7f0000000ff0)

static uint8_t byte_at(uint64_t address)
{
    return (uint8_t)(address * 131 >> 3);
}

static size_t read_space(void *source, uint64_t address, void *out, size_t size)
{
    (void)source;
    size_t done = 0;
    for (; done < size && address + done - BASE < SPACE; done++)
        ((uint8_t *)out)[done] = byte_at(address + done);
    return done;
}

static const struct memory SOURCE = {read_space, NULL, 8};

/* Some reads start below the memory, and some run off its end. */
static range_set read_at_random(unsigned seed, bool *was_read)
{
    struct byte_set read = {0};
    struct recorder recorder = {SOURCE, &read};
    const struct memory memory = recorder_memory(&recorder);
    const size_t longest = seed % 5 ? 200 : 2000;
    for (int i = 0; i < READS; i++) {
        uint8_t bytes[2000];
        const uint64_t address = BASE - 50 + (uint64_t)rand_r(&seed) % (SPACE + 50);
        const size_t size = (size_t)rand_r(&seed) % (i % 32 ? 9 : longest);
        for (size_t got = memory.read(memory.source, address, bytes, size); got--;)
            was_read[address - BASE + got] = true;
    }
    const range_set ranges = byte_set_ranges(&read);
    byte_set_free(&read);
    return ranges;
}

static struct input *input_of(const void *bytes, size_t size)
{
    const int fd = memfd_create("scraps", 0);
    ck_assert_int_eq(write(fd, bytes, size), (ssize_t)size);
    return input_open(fd);
}

static void check_round_trip(unsigned seed)
{
    bool was_read[SPACE + 1] = {0};
    AUTO_VEC range_set ranges = read_at_random(seed, was_read);
    const size_t split = seed % ranges.count;
    const range_set first = {ranges.items, split, 0},
                    second = {ranges.items + split, ranges.count - split, 0};
    AUTO_VEC byte_buffer encoded = {0};
    ck_assert(scraps_encode(&first, &SOURCE, &encoded) &&
              scraps_encode(&second, &SOURCE, &encoded));
    const uint64_t middle = scraps_encoded_size(&first);
    const struct range notes[] = {{0, middle}, {middle, encoded.count}};
    ck_assert_uint_eq(notes[1].end - notes[1].start, scraps_encoded_size(&second));

    struct input *input = input_of(encoded.items, encoded.count);
    struct scraps *scraps = scraps_create(input);
    ck_assert(scraps_add_note(scraps, notes[0]) && scraps_add_note(scraps, notes[1]));
    ck_assert(!scraps_add_note(scraps, notes[1]));
    bool right = true;
    for (size_t at = 0; at < SPACE; at++) {
        uint8_t bytes[100];
        const size_t wanted = 1 + (size_t)rand_r(&seed) % sizeof bytes;
        const size_t got = scraps_read(scraps, BASE + at, bytes, wanted);
        for (size_t i = 0; i < got; i++)
            right &= was_read[at + i] && bytes[i] == byte_at(BASE + at + i);
        right &= got == wanted || !was_read[at + got] || (got && (BASE + at + got) % 4096 == 0);
    }
    ck_assert(right);
    scraps_free(scraps);
    input_close(input);
}

/* The scraps hold no more bytes than their note. */
static void check_damaged(unsigned seed)
{
    uint8_t bytes[2048], page[4096];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)(rand_r(&seed) % 100 ? 1 + rand_r(&seed) % 8 : 0xff);
    struct input *input = input_of(bytes, sizeof bytes);
    struct scraps *scraps = scraps_create(input);
    ck_assert(!scraps_add_note(scraps, (struct range){0, sizeof bytes + 1}));
    size_t total = 0;
    for (uint64_t at = 0, got; at < SPACE; at += MAX(got, 1))
        total += got = scraps_read(scraps, at, page, sizeof page);
    ck_assert_uint_lt(total, sizeof bytes);
    scraps_free(scraps);
    input_close(input);
}

static void check_packed_page(unsigned seed)
{
    uint64_t words[COPY_WORDS], newer[COPY_WORDS], buffer[COPY_WORDS];
    bool used[COPY_WORDS] = {0};
    for (size_t i = 0; i < COPY_WORDS; i++)
        words[i] = newer[i] = buffer[i] = (uint64_t)rand_r(&seed) % 50;
    struct page_copy copy = {.bytes = (uint8_t *)buffer, .whole = true};
    for (int i = 0; i < 20; i++) {
        const size_t size = 1 + (size_t)rand_r(&seed) % (i ? 16 : 900),
                     offset = (size_t)rand_r(&seed) % (COPY_SIZE - size + 1);
        page_copy_find_unused(&copy, offset, size, true);
        for (size_t at = offset; at < offset + size; at++)
            used[at / COPY_WORD] = true;
    }
    struct digester digester;
    digester_init(&digester, COPY_SIZE);
    const bool packs = rand_r(&seed) % 4;
    if (packs)
        memset(page_copy_pack(&copy, &digester), 0xee, COPY_SIZE);
    bool any_changed = false;
    for (unsigned i = 0, count = seed % 4; i < count; i++) {
        const size_t word = (size_t)rand_r(&seed) % COPY_WORDS;
        newer[word] += 100;
        any_changed |= used[word];
    }
    struct word_mask changed = {0};
    ck_assert(page_copy_renew(&copy, &digester, (const uint8_t *)newer, &changed) == any_changed);
    if (packs)
        page_copy_unpack(&copy, (uint8_t *)buffer);
    for (size_t i = 0; i < COPY_WORDS; i++) {
        const bool said_changed = changed.bits[i / WORDS_PER_MASK] >> i % WORDS_PER_MASK & 1;
        ck_assert(said_changed == (used[i] && words[i] != newer[i]));
        ck_assert(page_copy_find_unused(&copy, i * COPY_WORD, 1, false) == !used[i]);
        ck_assert(!used[i] || buffer[i] == newer[i]);
    }
    page_copy_drop_packed(&copy);
}

START_TEST(a_packed_page_keeps_the_words_that_were_read_and_sees_their_changes)
{
    for (unsigned seed = 0; seed < SEEDS; seed++)
        check_packed_page(seed);
}
END_TEST

/* Each block gets two runs, the second long after it was compressed. */
START_TEST(a_large_set_loses_no_run)
{
    enum { BLOCKS = 20000, RUN = 70 };
    struct byte_set set = {0};
    AUTO_VEC range_set expected = {0}, found = {0}, batch = {0};
    unsigned seed = 1;
    for (uint64_t i = 0; i < 2 * (uint64_t)BLOCKS; i++) {
        const uint64_t start =
            i * 7919 % BLOCKS * BYTE_BLOCK + (uint64_t)rand_r(&seed) % BYTE_BLOCK;
        byte_set_add(&set, start, RUN);
        ranges_add(&expected, start, start + RUN);
    }
    ranges_normalize(&expected);
    byte_set_sort(&set);
    for (size_t position = 0; byte_set_next(&set, &position, &batch);)
        VEC_EACH (range, &batch)
            ranges_add(&found, range->start, range->end);
    ck_assert_uint_eq(found.count, expected.count);
    ck_assert_mem_eq(found.items, expected.items, found.count * sizeof *found.items);

    const struct range window = {expected.items[9].start + 1, expected.items[99].end - 1};
    batch.count = found.count = 0;
    byte_set_within(&set, window, &found);
    ranges_intersect(&expected, &(range_set){(struct range[]){window}, 1, 0}, &batch);
    ck_assert(found.count == 91 && batch.count == 91);
    ck_assert_mem_eq(found.items, batch.items, found.count * sizeof *found.items);
    byte_set_free(&set);
}
END_TEST

START_TEST(exactly_the_bytes_that_were_read_come_back)
{
    for (unsigned seed = 0; seed < SEEDS; seed++)
        check_round_trip(seed);
}
END_TEST

START_TEST(damaged_scraps_stay_in_bounds)
{
    for (unsigned seed = 0; seed < SEEDS; seed++)
        check_damaged(seed);
}
END_TEST

int main(void)
{
    TCase *properties = tcase_create("properties");
    tcase_add_test(properties, exactly_the_bytes_that_were_read_come_back);
    tcase_add_test(properties, damaged_scraps_stay_in_bounds);
    tcase_add_test(properties, a_large_set_loses_no_run);
    tcase_add_test(properties, a_packed_page_keeps_the_words_that_were_read_and_sees_their_changes);
    return run_cases("recording", properties);
}
