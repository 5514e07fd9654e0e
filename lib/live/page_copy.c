#include "live/page_copy.h"

#include <lz4.h>

/* The used words of a page, side by side. */
struct gathered {
    size_t count;
    uint64_t words[COPY_WORDS];
};

static void gather(const struct page_copy *copy, const uint8_t *bytes, struct gathered *out)
{
    size_t count = 0;
    EACH_WORD (word, &copy->used)
        memcpy(&out->words[count++], bytes + word * COPY_WORD, COPY_WORD);
    out->count = count;
}

static void compress(struct page_copy *copy, const struct gathered *gathered)
{
    char packed[LZ4_COMPRESSBOUND(COPY_SIZE)];
    copy->packed_size = (uint16_t)LZ4_compress_default(
        (const char *)gathered->words, packed, (int)(gathered->count * COPY_WORD), sizeof packed);
    copy->packed = xmemdup(packed, copy->packed_size, copy->packed_size);
}

static void decompress(const struct page_copy *copy, struct gathered *out)
{
    const int size = LZ4_decompress_safe((const char *)copy->packed, (char *)out->words,
                                         copy->packed_size, sizeof out->words);
    out->count = (size_t)size / COPY_WORD;
}

void page_copy_drop_packed(struct page_copy *copy)
{
    free(copy->packed);
    copy->packed = NULL;
    copy->packed_size = 0;
}

uint8_t *page_copy_pack(struct page_copy *copy, const struct digester *digester)
{
    uint8_t *buffer = copy->bytes;
    if (!copy->packed) {
        struct gathered gathered;
        gather(copy, buffer, &gathered);
        compress(copy, &gathered);
    }
    /* One that is not whole has not changed since it was last packed. */
    if (copy->whole)
        copy->digest = digest_page(digester, buffer);
    copy->bytes = NULL;
    copy->whole = false;
    return buffer;
}

void page_copy_unpack(struct page_copy *copy, uint8_t *buffer)
{
    struct gathered gathered;
    decompress(copy, &gathered);
    size_t next = 0;
    EACH_WORD (word, &copy->used)
        memcpy(buffer + word * COPY_WORD, &gathered.words[next++], COPY_WORD);
    copy->bytes = buffer;
}

void page_copy_complete(struct page_copy *copy, uint8_t *newer)
{
    EACH_WORD (word, &copy->used)
        memcpy(newer + word * COPY_WORD, copy->bytes + word * COPY_WORD, COPY_WORD);
    memcpy(copy->bytes, newer, COPY_SIZE);
    copy->whole = true;
}

bool page_copy_renew(struct page_copy *copy, const struct digester *digester, const uint8_t *newer,
                     struct word_mask *changed)
{
    struct gathered before, after;
    if (copy->bytes) {
        gather(copy, copy->bytes, &before);
        memcpy(copy->bytes, newer, COPY_SIZE);
        copy->whole = true;
    } else {
        const uint64_t earlier = copy->digest;
        copy->digest = digest_page(digester, newer);
        if (copy->digest == earlier)
            return false;
        decompress(copy, &before);
    }
    gather(copy, newer, &after);
    if (memcmp(before.words, after.words, after.count * COPY_WORD) == 0)
        return false;
    page_copy_drop_packed(copy);
    if (!copy->bytes)
        compress(copy, &after);
    *changed = (struct word_mask){0};
    size_t next = 0;
    EACH_WORD (word, &copy->used) {
        const uint64_t differs = before.words[next] != after.words[next];
        changed->bits[word / WORDS_PER_MASK] |= differs << word % WORDS_PER_MASK;
        next++;
    }
    return true;
}
