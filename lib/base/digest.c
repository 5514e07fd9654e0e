#include "base/digest.h"

#include <sys/auxv.h>

/* A distribution's library may have been built with no vector instructions at all. */
#define XXH_INLINE_ALL
#include <xxhash.h>

/* Picks the widest vector instructions. Only the shared library for x86 has it. */
extern keyed_hash XXH3_64bits_withSecret_dispatch __attribute__((weak));

enum { AT_RANDOM_SIZE = 16 };

static keyed_hash *fastest_hash(void)
{
    if (XXH3_64bits_withSecret_dispatch)
        return XXH3_64bits_withSecret_dispatch;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return digest_with_avx2;
#endif
    return XXH3_64bits_withSecret;
}

uint64_t digest_page(const struct digester *digester, const uint8_t *page)
{
    return digester->hash(page, digester->page_size, digester->secret, sizeof digester->secret) ^
           digester->of_zeros;
}

void digester_init(struct digester *digester, size_t page_size)
{
    *digester = (struct digester){.hash = fastest_hash(), .page_size = page_size};
    XXH3_generateSecret(digester->secret, sizeof digester->secret,
                        (const void *)getauxval(AT_RANDOM), AT_RANDOM_SIZE);
    AUTO_FREE uint8_t *zeros = xcalloc(1, page_size);
    digester->of_zeros = digest_page(digester, zeros);
}
