/* `corestack info --values`, on the full cores that FUZZ_JVMS names, with a few of the bytes
 * that it reads changed. */
#include "patched.h"

#include "info/mapped_core.h"

static struct patched *jvm;

/* These replace the library's, which would read the core's file and so miss the patches. */
void mapped_core_open(struct mapped_core *core, const struct target *target,
                      const struct vm_tables *tables)
{
    (void)tables;
    *core = (struct mapped_core){.rest = &target->memory};
}

void mapped_core_close(struct mapped_core *core)
{
    (void)core;
}

void mapped_core_release(const struct mapped_core *core, struct range range)
{
    (void)core, (void)range;
}

struct memory mapped_core_memory(struct mapped_core *core)
{
    return (struct memory){patched_read, jvm, core->rest->word_size};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static address_list places[MAX_JVMS];
    struct cursor input = cursor_at((struct span){data, size}, 0);
    size_t index;
    jvm = patched_pick(&input, &index);
    jvm->target->memory = jvm->original; /* Otherwise it is not taken for a core. */
    if (!places[index].count) {
        jvm->noting = &places[index];
        fuzz_info(jvm->target, jvm->tables, 0);
        jvm->noting = NULL;
        addrmap_free(&jvm->noted);
    }
    if (!places[index].count)
        abort();
    const uint64_t style = cursor_uint(&input, 1);
    patched_apply(jvm, &input, &places[index]);
    fuzz_info(jvm->target, jvm->tables, style);
    return 0;
}
