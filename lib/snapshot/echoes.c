#include "snapshot/echoes.h"

#include "proc/quota.h"

enum {
    PHRASE_LENGTH = 6, /* Long enough that no address matches by chance. */
    CHUNK = 4096,
    /* Of each. exec allows no more, but a process can later claim any of its memory for them. */
    MAX_TEXT = 6 * 1024 * 1024,
    MEMORY_PER_CHARACTER = 2 * sizeof(uint64_t), /* Sorting takes a copy. */
    SMALL_TEXT = 64 * 1024,
};

/* The last few characters of a text. */
struct window {
    uint64_t phrase;
    size_t length;
};

/* True once the window is full. Zero ends a text. */
static bool window_push(struct window *window, uint8_t character)
{
    window->phrase = window->phrase >> 8 | (uint64_t)character << 8 * (PHRASE_LENGTH - 1);
    window->length = character ? window->length + 1 : 0;
    return window->length >= PHRASE_LENGTH;
}

static void learn_text(struct span text, phrase_list *out)
{
    struct window window = {0};
    for (size_t i = 0; i < text.size; i++)
        if (window_push(&window, text.data[i]))
            VEC_PUSH(out, window.phrase);
}

bool echoes_learn(const struct proc *proc, phrase_list *out, struct error *error)
{
    AUTO_FREE uint8_t *buffer = xmalloc(2 * (size_t)MAX_TEXT);
    const struct span arguments = proc_read_beginning(proc, "cmdline", buffer, MAX_TEXT);
    const struct span variables = proc_read_beginning(proc, "environ", buffer + MAX_TEXT, MAX_TEXT);
    const size_t size = arguments.size + variables.size;
    if (size > SMALL_TEXT &&
        !proc_memory_suffices(proc_own_limits().memory, size * MEMORY_PER_CHARACTER, error))
        return false;
    learn_text(arguments, out);
    learn_text(variables, out);
    VEC_SORT(out, compare_u64_items);
    return true;
}

struct search {
    const phrase_list *phrases;
    uint8_t alphabet[256]; /* Zero for a byte that is in no phrase, which spares most look-ups. */
    struct window narrow, wide;
    range_set *found;
};

/* `end` is the address after the character. */
static inline void search_on(struct search *search, struct window *window, uint8_t character,
                             uint64_t end, uint64_t width)
{
    /* Even bounds, because elfutils misreads a segment that starts at an odd address. */
    if (window_push(window, search->alphabet[character]) &&
        bsearch(&window->phrase, search->phrases->items, search->phrases->count,
                sizeof window->phrase, compare_u64_items))
        ranges_add(search->found, align_down(end - PHRASE_LENGTH * width, 2), align_up(end, 2));
}

static void search_stack(struct search *search, const struct memory *memory, struct range stack)
{
    search->narrow = search->wide = (struct window){0};
    for (uint64_t at = align_down(stack.start, 2); at < stack.end;) {
        uint8_t bytes[CHUNK] = {0};
        const size_t size = MIN(stack.end - at, CHUNK - at % CHUNK);
        memory->read(memory->source, at, bytes, size);
        for (size_t i = 0; i < size; i += 2) {
            search_on(search, &search->narrow, bytes[i], at + i + 1, 1);
            search_on(search, &search->narrow, bytes[i + 1], at + i + 2, 1);
            search_on(search, &search->wide, bytes[i + 1] ? 0 : bytes[i], at + i + 2, 2);
        }
        at += size;
    }
}

void echoes_find(const phrase_list *phrases, const struct memory *memory, const range_set *stacks,
                 range_set *out)
{
    struct search search = {.phrases = phrases, .found = out};
    VEC_EACH (phrase, phrases)
        for (uint64_t rest = *phrase; rest; rest >>= 8)
            search.alphabet[(uint8_t)rest] = (uint8_t)rest;
    VEC_EACH (stack, stacks)
        search_stack(&search, memory, *stack);
    ranges_normalize(out);
}
