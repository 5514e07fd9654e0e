#include "capture/full/digest.h"

#include <sys/auxv.h>

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

/* Picks the widest vector instructions. Only the shared library for x86 has it. */
extern __typeof__(XXH3_64bits_withSecret) XXH3_64bits_withSecret_dispatch __attribute__((weak));

enum { AT_RANDOM_SIZE = 16 };

void digester_init(struct digester *digester, size_t page_size)
{
    *digester = (struct digester){.page_size = page_size};
    XXH3_generateSecret(digester->secret, sizeof digester->secret,
                        (const void *)getauxval(AT_RANDOM), AT_RANDOM_SIZE);
    AUTO_FREE uint8_t *zeros = xcalloc(1, page_size);
    digester->of_zeros = digest_page(digester, zeros);
}

uint64_t digest_page(const struct digester *digester, const uint8_t *page)
{
    return (XXH3_64bits_withSecret_dispatch ?: XXH3_64bits_withSecret)(
               page, digester->page_size, digester->secret, sizeof digester->secret) ^
           digester->of_zeros;
}
