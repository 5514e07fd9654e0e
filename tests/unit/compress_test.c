/* A packed file beside a plain copy, under seeded random writes by several writers. */
#include "io/compress.h"
#include "run.h"

#include <stdio.h>
#include <zstd.h>

enum { SEEDS = 6, WRITES = 30, WRITERS = 3, MOST = 6 * PACKED_FRAME_SIZE };

static size_t below(size_t limit)
{
    return (size_t)random() % limit;
}

static void write_one(struct packed_file *file, uint8_t *plain, size_t length)
{
    const size_t offset = below(length), wanted = 1 + below(below(2) ? 5000 : MOST / 3);
    const size_t size = MIN(length - offset, wanted);
    const unsigned writer = (unsigned)below(WRITERS), value = (unsigned)below(256);
    for (size_t i = 0; i < size; i++)
        plain[offset + i] = (uint8_t)(value + i / 64);
    packed_write(file, writer, (struct span){plain + offset, size}, offset);
    packed_flush(file, writer);
}

static void check_equal(struct packed_file *file, const uint8_t *plain, size_t length)
{
    const struct content content = packed_finish(file);
    const size_t size = content_size(&content);
    AUTO_FREE uint8_t *packed = xmalloc(size), *unpacked = xmalloc(MOST);
    for (size_t at = 0, piece; at < size; at += piece) {
        piece = 1 + below(3000);
        piece = MIN(piece, size - at);
        ck_assert(content_read(&content, at, piece, packed + at));
    }
    ck_assert_uint_eq(ZSTD_decompress(unpacked, MOST, packed, size), length);
    ck_assert(memcmp(unpacked, plain, length) == 0);
}

START_TEST(it_unpacks_to_what_was_written_last)
{
    srandom((unsigned)_i);
    FILE *spool = tmpfile();
    struct sink sink;
    sink_init(&sink, fileno(spool), "spool", UINT64_MAX);
    struct packed_file *file = packed_open(&sink);
    AUTO_FREE uint8_t *plain = xcalloc(1, MOST);
    size_t length = 0;
    for (size_t i = 0; i < WRITES; i++) {
        if (i % 10 == 0)
            packed_extend(file, length += 1 + below(MOST / 4));
        write_one(file, plain, length);
    }
    packed_extend(file, length += below(2) * below(MOST / 4));
    check_equal(file, plain, length);
    packed_close(file);
    fclose(spool);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("properties");
    tcase_add_loop_test(cases, it_unpacks_to_what_was_written_last, 0, SEEDS);
    return run_cases("compress", cases);
}
