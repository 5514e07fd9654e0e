/* The text of a java.lang.String. */
#include "hotspot/objects.h"

#include "hotspot/java_text.h"
#include "target/vouch.h"

enum { ELLIPSIS = 0x2026 };

/* The characters of a string, as Latin-1 or UTF-16. */
static bool find_characters(struct heap *heap, uint64_t object, struct java_array *out)
{
    /* Early updates of JDK 8 keep a thread's name as a bare char[]. */
    const uint64_t value = field_object(heap, object, JF_STRING_VALUE);
    const struct klass *klass = oop_klass(heap, value ? value : object);
    if (!klass || !oop_array(heap, value ? value : object, out))
        return false;
    if (strcmp(klass->name, "[C") == 0)
        return out->element_size == 2;

    uint64_t coder;
    if (strcmp(klass->name, "[B") != 0 || !field_uint(heap, object, JF_STRING_CODER, 1, &coder))
        return false;
    out->element_size = coder ? 2 : 1;
    out->length /= out->element_size;
    return true;
}

const char *java_string_text(struct heap *heap, uint64_t object)
{
    struct java_array array;
    if (!find_characters(heap, object, &array))
        return NULL;

    uint16_t units[MAX_JAVA_TEXT + 1];
    size_t count = MIN(array.length, MAX_JAVA_TEXT);
    const size_t size = count * array.element_size;
    if (!memory_read(heap->vm->memory, array.data, units, size))
        return NULL;
    if (array.element_size == 1)
        for (size_t i = count; i-- > 0;)
            units[i] = ((const uint8_t *)units)[i];
    if (count < array.length)
        units[count++] = ELLIPSIS;
    vm_spend(heap->vm, 3 * count);
    const char *text = text_from_utf16(&heap->vm->report->arena, units, count);
    vouch_for_name(heap->vm->target, array.data, size, text);
    return text;
}
