/* Telling whether a page has changed without keeping a copy of it. */
#pragma once

#include "base/common.h"

enum { DIGEST_SECRET_SIZE = 192 };

struct digester {
    uint8_t secret[DIGEST_SECRET_SIZE]; /* Random, so that no contents can be made to collide. */
    uint64_t of_zeros;
    size_t page_size;
};

void digester_init(struct digester *digester, size_t page_size);
/* 0 for a page of zeros. */
uint64_t digest_page(const struct digester *digester, const uint8_t *page);
