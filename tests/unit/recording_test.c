/* Seeded property tests of the way from a read to a small core: the recorder, and scraps. */
#include "capture/small/recorder.h"
#include "format/core_note.h"

#include <check.h>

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
    struct recorder recorder = {.source = SOURCE};
    const struct memory memory = recorder_memory(&recorder);
    for (int i = 0; i < READS; i++) {
        uint8_t bytes[200];
        const uint64_t address = BASE - 50 + (uint64_t)rand_r(&seed) % (SPACE + 50);
        const size_t size = (size_t)rand_r(&seed) % (i % 8 ? 9 : sizeof bytes);
        for (size_t got = memory.read(memory.source, address, bytes, size); got--;)
            was_read[address - BASE + got] = true;
    }
    return recorder_finish(&recorder);
}

static void check_round_trip(unsigned seed)
{
    bool was_read[SPACE] = {0}, came_back[SPACE] = {0};
    range_set ranges = read_at_random(seed, was_read);
    byte_buffer encoded = {0};
    scraps_encode(&ranges, &(range_set){0}, &SOURCE, &encoded);

    struct cursor cursor = cursor_at((struct span){encoded.items, encoded.count}, 0);
    for (struct scrap scrap = {0}; scraps_next(&cursor, &scrap);)
        for (size_t i = 0; i < scrap.bytes.size; i++)
            came_back[scrap.address - BASE + i] = scrap.bytes.data[i] == byte_at(scrap.address + i);
    ck_assert(!cursor.failed);
    ck_assert_mem_eq(was_read, came_back, SPACE);
    VEC_FREE(&encoded);
    VEC_FREE(&ranges);
}

static void check_damaged(unsigned seed)
{
    uint8_t bytes[256];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)(rand_r(&seed) % 3 ? rand_r(&seed) % 8 : 0xff);
    struct cursor cursor = cursor_at((struct span){bytes, sizeof bytes}, 0);
    uint64_t end = 0;
    for (struct scrap scrap = {0}; scraps_next(&cursor, &scrap);) {
        ck_assert(scrap.address >= end && scrap.address + scrap.bytes.size > scrap.address);
        ck_assert(scrap.bytes.data + scrap.bytes.size <= bytes + sizeof bytes);
        end = scrap.address + scrap.bytes.size;
    }
}

START_TEST(exactly_the_bytes_that_were_read_come_back)
{
    for (unsigned seed = 0; seed < SEEDS; seed++)
        check_round_trip(seed);
}
END_TEST

START_TEST(damaged_scraps_stay_in_order_and_in_bounds)
{
    for (unsigned seed = 0; seed < SEEDS; seed++)
        check_damaged(seed);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("recording");
    TCase *properties = tcase_create("properties");
    suite_add_tcase(suite, properties);
    tcase_add_test(properties, exactly_the_bytes_that_were_read_come_back);
    tcase_add_test(properties, damaged_scraps_stay_in_order_and_in_bounds);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_NORMAL);
    const bool passed = srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
