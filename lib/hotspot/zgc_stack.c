/* Generational ZGC mends a thread's stack lazily, from the top down, and leaves no colour on the
 * addresses in it. The thread's watermark says which colour each part of the stack has. */
#include "hotspot/zgc.h"

/* In words. The state is a colour, over a bit that says whether the whole stack has it. */
enum { WATERMARK_STATE = 1, WATERMARK_THREAD = 4, WATERMARK_CURSOR = 5, CURSOR_SP = 1 };
enum { MAX_WATERMARK_WORDS = 64, EARLIER_PARTS = ZGC_STACK_PARTS - 1 };

static uint64_t word_at(const struct zgc *zgc, uint64_t base, uint64_t index)
{
    return memory_word_or_zero(zgc->vm->memory, base + index * zgc->vm->word);
}

static uint32_t state_of(const struct zgc *zgc, uint64_t watermark)
{
    return (uint32_t)word_at(zgc, watermark, WATERMARK_STATE);
}

static bool is_watermark(const struct zgc *zgc, uint64_t address, uint64_t vm_thread)
{
    return address && word_at(zgc, address, WATERMARK_THREAD) == vm_thread &&
           zgc_is_colour(zgc, state_of(zgc, address) >> 1);
}

static uint64_t find_watermark(struct zgc *zgc, uint64_t vm_thread)
{
    const struct range fields = vm_thread_tail(zgc->vm, vm_thread);
    for (uint64_t at = fields.start; !zgc->watermark_offset && at < fields.end; at += zgc->vm->word)
        if (is_watermark(zgc, word_at(zgc, at, 0), vm_thread))
            zgc->watermark_offset = at - vm_thread;
    const uint64_t watermark = word_at(zgc, vm_thread + zgc->watermark_offset, 0);
    return zgc->watermark_offset && is_watermark(zgc, watermark, vm_thread) ? watermark : 0;
}

/* Past a mutex of unknown size come pairs of a colour and an sp, oldest first, and the index of the
 * newest. Each is from a phase of the collector that ended before the stack was done. */
static void read_earlier_parts(struct zgc *zgc, uint64_t watermark)
{
    uint64_t first = WATERMARK_CURSOR + 1;
    while (!zgc_is_colour(zgc, word_at(zgc, watermark, first)))
        if (++first == MAX_WATERMARK_WORDS)
            return;
    const uint64_t newest = (uint32_t)word_at(zgc, watermark, first + 2 * (uint64_t)EARLIER_PARTS);
    for (uint64_t i = 0; i <= newest && newest < EARLIER_PARTS; i++)
        zgc->parts[1 + newest - i] = (struct zgc_stack_part){
            word_at(zgc, watermark, first + 2 * i), word_at(zgc, watermark, first + 2 * i + 1)};
}

static void read_parts(struct zgc *zgc, uint64_t vm_thread)
{
    zgc->parts_thread = vm_thread;
    memset(zgc->parts, 0, sizeof zgc->parts);
    const uint64_t watermark = find_watermark(zgc, vm_thread);
    if (!watermark)
        return;
    const uint32_t state = state_of(zgc, watermark);
    zgc->parts[0].colour = state >> 1;
    if (state & 1)
        return;
    const uint64_t done_to = word_at(zgc, word_at(zgc, watermark, WATERMARK_CURSOR), CURSOR_SP);
    zgc->parts[0].last_sp = MAX(done_to, 1);
    read_earlier_parts(zgc, watermark);
}

uint64_t zgc_stack_colour(struct zgc *zgc, uint64_t vm_thread, uint64_t sp)
{
    if (vm_thread != zgc->parts_thread)
        read_parts(zgc, vm_thread);
    for (size_t i = 0; i < ZGC_STACK_PARTS; i++)
        if (!zgc->parts[i].last_sp || sp <= zgc->parts[i].last_sp)
            return zgc->parts[i].colour;
    return 0;
}
