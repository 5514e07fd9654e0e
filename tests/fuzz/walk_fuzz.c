/* The walker, and all that it reads: stacks, code, metadata and Java objects. */
#include "patched.h"

enum { MAX_GROUPS = 32 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static address_list places[MAX_JVMS][MAX_GROUPS];
    struct cursor input = cursor_at((struct span){data, size}, 0);
    size_t index;
    struct patched *jvm = patched_pick(&input, &index);
    const size_t groups = MIN((jvm->target->threads.count - 1) / THREADS_AT_ONCE + 1, MAX_GROUPS);
    const size_t group = cursor_uint(&input, 1) % groups;
    const uint64_t style = cursor_uint(&input, 1);
    if (!places[index][group].count) {
        jvm->noting = &places[index][group];
        patched_report(jvm, jvm->tables, group * THREADS_AT_ONCE, STYLE_COUNT + FORMAT_TEXT);
        jvm->noting = NULL;
        addrmap_free(&jvm->noted);
    }
    patched_apply(jvm, &input, &places[index][group]);
    patched_report(jvm, jvm->tables, group * THREADS_AT_ONCE, style);
    return 0;
}
