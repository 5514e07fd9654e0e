/* The JVM's tables, as libjvm exports them and as a sidecar stores them, and a walk that trusts
 * them. */
#include "patched.h"

enum { MAX_ADDED_LINES = 16 };

/* A later line replaces an earlier one, so this gives an entry another number, or drops its type.
 */
static void override_entry(byte_buffer *text, size_t original_size, struct cursor *input)
{
    const uint8_t *line = text->items + cursor_uint(input, 3) % original_size;
    while (line > text->items && line[-1] != '\n')
        line--;
    const uint64_t width = cursor_uint(input, 1) % 8 + 1;
    AUTO_FREE char *added =
        xasprintf("%.*s\t%" PRIu64 "\t\n", (int)strcspn((const char *)line, "\t"),
                  (const char *)line, cursor_uint(input, width));
    byte_buffer_append(text, added, strlen(added));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static address_list places[MAX_JVMS];
    struct cursor input = cursor_at((struct span){data, size}, 0);
    size_t index;
    struct patched *jvm = patched_pick(&input, &index);
    const size_t first = cursor_uint(&input, 1) % jvm->target->threads.count;
    const uint64_t style = cursor_uint(&input, 1);
    const struct span saved = jvm->target->jvm_tables;
    byte_buffer text = {0};
    jvm->target->jvm_tables = (struct span){0};
    if (!places[index].count) {
        jvm->noting = &places[index];
        vm_tables_free(vm_tables_load(jvm->target));
        jvm->noting = NULL;
    }
    if (style >= 192) {
        patched_apply(jvm, &input, &places[index]);
    } else {
        byte_buffer_append(&text, saved.data, saved.size);
        for (size_t i = 0; i < MAX_ADDED_LINES && cursor_remaining(&input); i++)
            override_entry(&text, saved.size, &input);
        byte_buffer_append(&text, cursor_take(&input, 0), cursor_remaining(&input));
        jvm->target->jvm_tables = (struct span){text.items, text.count};
    }
    struct vm_tables *tables = vm_tables_load(jvm->target);
    patched_report(jvm, tables, first, style);
    vm_tables_free(tables);
    jvm->target->jvm_tables = saved;
    VEC_FREE(&text);
    return 0;
}
