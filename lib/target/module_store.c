/* The owner of the modules' states, which outlive each discovery. */
#include "target/module_state.h"

static void module_unload(struct module_state *state)
{
    elf_image_unmap(&state->images[IMAGE_FILE]);
    free((void *)state->images[IMAGE_MEMORY].bytes.data);
    for (size_t i = 0; i < IMAGE_ORIGIN_COUNT; i++)
        elf_file_free(&state->images[i].elf);
    elf_file_free(&state->mapped);
    elf_file_free(&state->exports);
}

void module_store_open(struct target *target, const struct module_sources *sources)
{
    if (!target->module_store)
        target->module_store = xcalloc(1, sizeof *target->module_store);
    target->module_store->sources = *sources;
}

void module_store_close(struct module_store *store)
{
    if (!store)
        return;
    VEC_EACH (state, &store->states)
        module_unload(*state);
    VEC_FREE(&store->states);
    arena_free(&store->arena);
    free(store);
}

struct module_state *module_store_add(struct module_store *store)
{
    struct module_state *state = arena_alloc(&store->arena, sizeof *state);
    VEC_PUSH(&store->states, state);
    return state;
}
