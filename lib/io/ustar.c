#include "io/ustar.h"

enum { BLOCK = 512, SIZE_AT = 124, SIZE_DIGITS = 12, SUM_AT = 148, SUM_DIGITS = 8 };

static uint64_t octal(const uint8_t *digits, size_t count)
{
    char text[SIZE_DIGITS + 1] = "";
    memcpy(text, digits, count);
    return strtoull(text, NULL, 8);
}

bool ustar_next(struct span *rest, struct ustar_member *out)
{
    const uint8_t *header = span_slice(*rest, 0, BLOCK).data;
    uint64_t sum = 0;
    for (size_t i = 0; header && i < BLOCK; i++)
        sum += i >= SUM_AT && i < SUM_AT + SUM_DIGITS ? ' ' : header[i];
    if (!header || sum != octal(header + SUM_AT, SUM_DIGITS))
        return false;
    const uint64_t size = octal(header + SIZE_AT, SIZE_DIGITS);
    *out = (struct ustar_member){.bytes = span_slice(*rest, BLOCK, size)};
    memcpy(out->name, header, USTAR_NAME_SIZE);
    const uint64_t next = MIN(BLOCK + align_up(MIN(size, rest->size), BLOCK), rest->size);
    *rest = span_slice(*rest, next, rest->size - next);
    return true;
}
