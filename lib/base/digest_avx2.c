/* xxHash compiled for AVX2, which its static library lacks. Without it a pause is half as long
 * again. */
#include "base/digest.h"

#ifdef __x86_64__

#include <immintrin.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2"))), apply_to = function)
#else
#pragma GCC target("avx2")
#endif

#define XXH_INLINE_ALL
#define XXH_VECTOR XXH_AVX2
#include <xxhash.h>

uint64_t digest_with_avx2(const void *data, size_t size, const void *secret, size_t secret_size)
{
    return XXH3_64bits_withSecret(data, size, secret, secret_size);
}

#ifdef __clang__
#pragma clang attribute pop
#endif

#endif
