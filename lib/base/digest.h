/* Tells whether a page has changed, without keeping a copy of it. */
#pragma once

#include "base/common.h"

enum { DIGEST_SECRET_SIZE = 192 };

typedef uint64_t keyed_hash(const void *data, size_t size, const void *secret, size_t secret_size);

struct digester {
    keyed_hash *hash;
    uint8_t secret[DIGEST_SECRET_SIZE]; /* Random, so that no contents can be made to collide. */
    uint64_t of_zeros;
    size_t page_size;
};

void digester_init(struct digester *digester, size_t page_size);
/* 0 for a page of zeros. */
uint64_t digest_page(const struct digester *digester, const uint8_t *page);

/* Private. Only on x86-64, and only for a CPU that has AVX2. */
keyed_hash digest_with_avx2;
