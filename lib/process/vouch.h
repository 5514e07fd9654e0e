/* How a decoder tells the maker of a small core that what it read is no data of the user's.
 *
 * Nothing has to vouch in order to be safe, and a pack is right without it: a word that is neither
 * an address nor a small number is withheld, unless an experiment shows that the report needs it.
 * Vouch only for what is verified, and so common that the experiments would be slow. */
#pragma once

#include "process/target.h"

/* What a small core has in place of each byte that is withheld. */
enum { FILLER = '*' };

struct voucher {
    /* `name` is NULL, or the text that the bytes spell. */
    void (*bytes)(struct voucher *self, struct range range, const char *name);
    void (*value)(struct voucher *self, uint64_t value);
    void (*frames)(struct voucher *self, struct range range); /* May be NULL. */
    const struct memory *unrecorded; /* The same bytes, read without being kept. */
    uint64_t named_mapping;          /* See `vouch_for_path`. */
};

/* These bytes are a part of the JVM's own structures. */
static inline void vouch_for_bytes(const struct target *target, uint64_t address, size_t size)
{
    if (target->voucher)
        target->voucher->bytes(target->voucher, (struct range){address, address + size}, NULL);
}

/* These bytes spell `text`, which lives in the report's arena. That counts only if the report turns
 * out to have a thread or a Java module of that name. */
static inline void vouch_for_name(const struct target *target, uint64_t address, size_t size,
                                  const char *text)
{
    if (target->voucher && text)
        target->voucher->bytes(target->voucher, (struct range){address, address + size}, text);
}

/* This value is an encoded address, in whichever register or stack slot it is. A --stacks core is
 * made with no experiments, so there this is the only way to keep such a value. */
static inline void vouch_for_value(const struct target *target, uint64_t value)
{
    if (target->voucher)
        target->voucher->value(target->voucher, value);
}

/* The opposite: these bytes of the heap hold frames, so a --stacks core treats them as a stack. */
static inline void declare_frames(const struct target *target, struct range range)
{
    if (target->voucher && target->voucher->frames)
        target->voucher->frames(target->voucher, range);
}

/* The report prints the path of this mapped file. A small core keeps the first such path. */
static inline void vouch_for_path(const struct target *target, const struct mapping *mapping)
{
    if (target->voucher && !target->voucher->named_mapping)
        target->voucher->named_mapping = mapping->start;
}

/* For trying words that may be anything. No small core keeps what is read through it, so whatever
 * a result depends on must be read again through `target->memory`. */
static inline const struct memory *unrecorded_memory(const struct target *target)
{
    return target->voucher ? target->voucher->unrecorded : &target->memory;
}
