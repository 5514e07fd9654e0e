/* The digest of a page, with the hash that this program picks and that of a static one. */
#include "base/digest.h"
#include "run.h"

START_TEST(any_changed_bit_changes_the_digest)
{
    uint8_t page[4096] = {0};
    struct digester digester;
    digester_init(&digester, sizeof page);
#ifdef __x86_64__
    if (_i && __builtin_cpu_supports("avx2"))
        digester.hash = digest_with_avx2;
#endif
    ck_assert_uint_eq(digest_page(&digester, page), 0);
    size_t unnoticed = 0;
    for (size_t bit = 0; bit < 8 * sizeof page; bit++) {
        page[bit / 8] = (uint8_t)(1U << bit % 8);
        unnoticed += !digest_page(&digester, page);
        page[bit / 8] = 0;
    }
    ck_assert_uint_eq(unnoticed, 0);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("pages");
    tcase_add_loop_test(cases, any_changed_bit_changes_the_digest, 0, 2);
    return run_cases("digest", cases);
}
