/* Our copy of one page of a process, which knows the words that have been read from it.
 *
 * A copy can be packed. It then keeps only those words, compressed: a fifteenth of the page for
 * virtual threads, and less where one small object lies among the program's data. */
#pragma once

#include "base/digest.h"

enum { COPY_SIZE = 4096, COPY_WORD = 8, COPY_WORDS = COPY_SIZE / COPY_WORD, WORDS_PER_MASK = 64 };

/* A bit for each word of a page. */
struct word_mask {
    uint64_t bits[COPY_WORDS / WORDS_PER_MASK];
};

/* A loop in which `word` is the number of each bit that is set. */
#define EACH_WORD(word, mask)                                                                      \
    for (size_t part_ = 0, word; part_ < ARRAY_SIZE((mask)->bits); part_++)                        \
        for (uint64_t rest_ = (mask)->bits[part_];                                                 \
             rest_ && ((word) = part_ * WORDS_PER_MASK + (size_t)__builtin_ctzll(rest_), true);    \
             rest_ &= rest_ - 1)

struct page_copy {
    uint8_t *bytes;  /* COPY_SIZE of them, which the owner provides; NULL while it is packed. */
    uint8_t *packed; /* NULL unless it is up to date. It may exist beside `bytes`. */
    uint64_t digest; /* While it is packed: of a whole page that has those words. */
    uint16_t packed_size;
    bool whole; /* `bytes` has the unused words too. */
    struct word_mask used;
};

/* Whether any word of the `size` bytes, which is not 0, is unused so far; and with `use`, makes
 * them all used. */
static inline bool page_copy_find_unused(struct page_copy *copy, size_t offset, size_t size,
                                         bool use)
{
    uint64_t unused = 0;
    const size_t end = (offset + size - 1) / COPY_WORD + 1;
    for (size_t word = offset / COPY_WORD, count; word < end; word += count) {
        count = MIN(end - word, WORDS_PER_MASK - word % WORDS_PER_MASK);
        const uint64_t wanted = UINT64_MAX >> (WORDS_PER_MASK - count) << word % WORDS_PER_MASK;
        uint64_t *bits = &copy->used.bits[word / WORDS_PER_MASK];
        unused |= wanted & ~*bits;
        *bits |= use ? wanted : 0;
    }
    return unused;
}

/* Frees `packed`, which a change to the used words or to their values puts out of date. */
void page_copy_drop_packed(struct page_copy *copy);
/* Makes `packed`, if there is none, and gives back the buffer. */
uint8_t *page_copy_pack(struct page_copy *copy, const struct digester *digester);
/* The reverse, into a buffer of COPY_SIZE. */
void page_copy_unpack(struct page_copy *copy, uint8_t *buffer);
/* Takes the unused words from a newer copy of the page, and so makes an unpacked one whole. */
void page_copy_complete(struct page_copy *copy, uint8_t *newer);
/* Takes all words from a newer copy of the page, whether this one is packed or not. Returns whether
 * any used word has changed, and only then sets `changed` to those that have. */
bool page_copy_renew(struct page_copy *copy, const struct digester *digester, const uint8_t *newer,
                     struct word_mask *changed);
