#include "hotspot/objects/value_text.h"

#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <unistr.h>

enum {
    MAX_STRING = 2000,      /* Characters of a String that is the value itself, */
    MAX_FIELD_STRING = 200, /* and of one in a field or an array. */
    MAX_ELEMENTS = 8,
    /* Past the first limit only strings are shown, which say most about what an object is for. */
    MAX_ANY_FIELDS = 10,
    MAX_SHOWN_FIELDS = 16,
    MAX_KNOWN_FIELDS = 256,
    MAX_BRIEF_NAME = 200,
    USUAL_TEXT = 512,
    RECENT_OBJECTS = 1021,
};

enum form { FORM_FIELDS, FORM_ARRAY, FORM_STRING, FORM_BOX, FORM_ENUM, FORM_MIRROR };

struct class_form {
    enum form form;
    /* Of an instance, the class's own first. A box has only its value, and an enum its name. */
    const struct declared_field *fields;
    size_t field_count;
    const char *brief; /* The class's name without its package; for an array, its elements'. */
};

/* Only the boot loader may define a class in java.lang, so these names cannot be borrowed. */
static const struct {
    const char *name;
    enum form form;
    const char *field;
} FORMS[] = {
    {"java.lang.String", FORM_STRING, NULL},    {"java.lang.Class", FORM_MIRROR, NULL},
    {"java.lang.Enum", FORM_ENUM, "name"},      {"java.lang.Boolean", FORM_BOX, "value"},
    {"java.lang.Byte", FORM_BOX, "value"},      {"java.lang.Short", FORM_BOX, "value"},
    {"java.lang.Character", FORM_BOX, "value"}, {"java.lang.Integer", FORM_BOX, "value"},
    {"java.lang.Long", FORM_BOX, "value"},      {"java.lang.Float", FORM_BOX, "value"},
    {"java.lang.Double", FORM_BOX, "value"},
};

struct recent_text {
    uint64_t object;
    struct value_text value;
};

typedef struct {
    char text[40];
} number_text;

void value_texts_free(struct value_texts *texts)
{
    addrmap_free(&texts->classes);
    free(texts->recent);
    texts->recent = NULL;
}

/* As Double.toString: the fewest digits that read back as the same number. */
static number_text real_text(double number, bool is_float)
{
    number_text out;
    if (!isfinite(number)) {
        snprintf(out.text, sizeof out.text, "%s",
                 isnan(number) ? "NaN"
                 : number < 0  ? "-Infinity"
                               : "Infinity");
        return out;
    }
    int decimals = 0;
    do
        snprintf(out.text, sizeof out.text, "%.*e", ++decimals, number);
    while (decimals < 16 &&
           (is_float ? (double)strtof(out.text, NULL) : strtod(out.text, NULL)) != number);
    char *mark = strchr(out.text, 'e');
    const int exponent = (int)strtol(mark + 1, NULL, 10);
    decimals -= mark[-1] == '0';
    if (exponent >= -3 && exponent < 7)
        snprintf(out.text, sizeof out.text, "%.*f", MAX(decimals - exponent, 1), number);
    else
        snprintf(mark, sizeof out.text - (size_t)(mark - out.text), "E%d", exponent);
    return out;
}

static number_text primitive_text(char type, uint64_t bits)
{
    number_text out;
    const uint16_t unit = (uint16_t)bits;
    if (type == 'F' || type == 'D') {
        const union {
            uint64_t bits;
            float narrow;
            double wide;
        } number = {bits};
        return real_text(type == 'F' ? (double)number.narrow : number.wide, type == 'F');
    }
    if (type == 'Z')
        return (uint8_t)bits ? (number_text){"true"} : (number_text){"false"};
    if (!bits && type != 'C')
        return (number_text){"0"};
    if (type == 'C')
        snprintf(out.text, sizeof out.text, unit >= ' ' && unit <= '~' ? "'%c'" : "'\\u%04x'",
                 unit);
    else
        snprintf(out.text, sizeof out.text, "%" PRId64,
                 sign_extend(bits, type == 'B'   ? 1
                                   : type == 'S' ? 2
                                   : type == 'I' ? 4
                                                 : 8));
    return out;
}

const char *value_of_primitive(struct arena *arena, char type, uint64_t bits)
{
    return arena_strdup(arena, primitive_text(type, bits).text);
}

static void append(byte_buffer *out, const char *text)
{
    byte_buffer_append(out, text, strlen(text));
}

const char *value_type_name(struct arena *arena, const char *descriptor)
{
    static const char letters[] = "ZBCSIJFD";
    static const char *const names[] = {"boolean", "byte", "char",  "short",
                                        "int",     "long", "float", "double"};
    const size_t dimensions = strspn(descriptor, "[");
    const char *element = descriptor + dimensions;
    const char *letter = *element ? strchr(letters, *element) : NULL;
    if (letter && !dimensions)
        return names[letter - letters];
    AUTO_VEC byte_buffer out = {0};
    if (letter)
        append(&out, names[letter - letters]);
    else
        for (const char *at = element + (*element == 'L'); *at && *at != ';'; at++)
            VEC_PUSH(&out, *at == '/' && !starts_with(at, "/0x") ? '.' : (uint8_t)*at);
    for (size_t i = 0; i < dimensions; i++)
        append(&out, "[]");
    VEC_PUSH(&out, '\0');
    return arena_strdup(arena, (const char *)out.items);
}

/* Keeps those from `first` on that an instance shows: all, or else the one that is named. */
static void keep_fields(declared_field_list *fields, size_t first, const char *only)
{
    size_t kept = only ? 0 : first;
    for (size_t i = first; i < fields->count && kept < MAX_KNOWN_FIELDS; i++) {
        const struct declared_field field = fields->items[i];
        if (!field.is_static && !field.is_injected && (!only || strcmp(field.name, only) == 0))
            fields->items[kept++] = field;
    }
    fields->count = kept;
}

static void read_form(struct value_texts *texts, uint64_t klass, struct class_form *out)
{
    struct java_heap *heap = texts->heap;
    AUTO_VEC declared_field_list fields = {0};
    const char *name, *only = NULL;
    for (unsigned depth = 0;
         depth < MAX_SUPERCLASSES && out->form == FORM_FIELDS && (name = klass_name(heap, klass));
         depth++, klass = vm_get(heap->vm, KLASS_SUPER, klass)) {
        for (size_t i = 0; i < ARRAY_SIZE(FORMS); i++)
            if (strcmp(name, FORMS[i].name) == 0) {
                out->form = FORMS[i].form;
                only = FORMS[i].field;
            }
        const size_t first = fields.count;
        class_list_fields(heap, klass, &fields);
        keep_fields(&fields, first, only);
    }
    if (only && !fields.count)
        out->form = FORM_FIELDS;
    vm_spend(heap->vm, fields.count * sizeof *fields.items);
    out->field_count = fields.count;
    out->fields =
        arena_copy(&texts->classes.records, fields.items, fields.count * sizeof *fields.items);
}

/* "int[]" for a class "[[I". */
static const char *element_name(struct value_texts *texts, const struct klass *array)
{
    return value_type_name(&texts->classes.records, array->name + (array->name[0] == '['));
}

static const struct class_form *form_of(struct value_texts *texts, const struct klass *klass)
{
    struct class_form *form = addrmap_find(&texts->classes, klass->address);
    if (form)
        return form;
    form = addrmap_add(&texts->classes, klass->address, sizeof *form);
    form->form = klass->layout < 0 ? FORM_ARRAY : FORM_FIELDS;
    read_form(texts, klass->address, form);
    const char *name = klass->layout < 0 ? element_name(texts, klass) : klass->name;
    const char *dot = strrchr(name, '.');
    name = dot ? dot + 1 : name;
    form->brief =
        arena_string(&texts->classes.records, name, MIN(strcspn(name, "/"), MAX_BRIEF_NAME));
    return form;
}

/* NULL unless the object is a String that can be read. */
static const char *string_start(struct java_heap *heap, uint64_t string, size_t limit)
{
    const char *text = java_string_text(heap, string);
    const uint8_t *end = (const uint8_t *)text;
    for (ucs4_t character; end && limit; limit--)
        end = u8_next(&character, end);
    return end && *end
               ? arena_printf(heap->vm->names, "%.*s…", (int)((const char *)end - text), text)
               : text;
}

static bool append_quoted(struct java_heap *heap, uint64_t string, byte_buffer *out)
{
    const char *text = string_start(heap, string, MAX_FIELD_STRING);
    if (text)
        text_append_quoted(out, text);
    return text != NULL;
}

/* For all forms but fields and arrays. False, with nothing appended, if it cannot be read. */
static bool append_by_value(struct java_heap *heap, const struct class_form *form, uint64_t object,
                            byte_buffer *out)
{
    uint64_t bits;
    if (form->form == FORM_STRING)
        return append_quoted(heap, object, out);
    if (form->form == FORM_MIRROR) {
        const char *name = klass_name(heap, klass_of_mirror(heap, object));
        append(out, name ? "class " : "Class{…}");
        append(out, name ? name : "");
        return true;
    }
    if (!class_field_value(heap, form->fields, object, &bits))
        return false;
    if (form->form == FORM_BOX) {
        append(out, primitive_text(form->fields->signature[0], bits).text);
        return true;
    }
    const char *name = string_start(heap, bits, MAX_FIELD_STRING);
    append(out, name ? name : "");
    return name != NULL;
}

/* "int[3][]". A young pause may count its progress in the length of an array of objects. */
static bool append_array_head(struct java_heap *heap, const char *element, uint64_t object,
                              struct java_array *array, byte_buffer *out)
{
    if (!oop_array(heap, object, array) ||
        (heap->gc.motion == GC_COPYING && strlen(oop_klass(heap, object)->name) > 2))
        return false;
    const size_t length = strcspn(element, "[");
    byte_buffer_append(out, element, length);
    append(out, "[");
    append(out, primitive_text('I', array->length).text);
    append(out, "]");
    append(out, element + length);
    return true;
}

static void append_brief(struct value_texts *texts, uint64_t object, byte_buffer *out)
{
    struct java_heap *heap = texts->heap;
    const struct klass *klass = heap_is_sliding(heap) ? NULL : oop_klass(heap, object);
    if (!klass) {
        append(out, object ? "?" : "null");
        return;
    }
    const struct class_form *form = form_of(texts, klass);
    struct java_array array;
    if (form->form == FORM_FIELDS) {
        append(out, form->brief);
        append(out, form->field_count ? "{…}" : "{}");
    } else if (form->form == FORM_ARRAY ? !append_array_head(heap, form->brief, object, &array, out)
                                        : !append_by_value(heap, form, object, out)) {
        append(out, "?");
    }
}

static bool is_reference(char type)
{
    return type == 'L' || type == '[';
}

static void append_member(struct value_texts *texts, char type, bool readable, uint64_t bits,
                          byte_buffer *out)
{
    if (readable && is_reference(type))
        append_brief(texts, bits, out);
    else
        append(out, readable ? primitive_text(type, bits).text : "?");
}

static bool append_array(struct value_texts *texts, const struct klass *klass, uint64_t object,
                         byte_buffer *out)
{
    struct java_heap *heap = texts->heap;
    struct java_array array;
    if (!append_array_head(heap, element_name(texts, klass), object, &array, out))
        return false;
    const char type = klass->name[1];
    append(out, "{");
    for (uint64_t i = 0, bits; i < MIN(array.length, MAX_ELEMENTS); i++) {
        const uint64_t slot = array.data + i * array.element_size;
        const bool readable = is_reference(type)
                                  ? oop_load(heap, slot, &bits)
                                  : memory_uint(heap->vm->memory, slot, array.element_size, &bits);
        append(out, i ? ", " : "");
        append_member(texts, type, readable, bits, out);
    }
    append(out, array.length > MAX_ELEMENTS ? ", …}" : "}");
    return true;
}

static bool holds_string(struct value_texts *texts, const struct declared_field *field,
                         uint64_t object)
{
    uint64_t value;
    return field->signature[0] == 'L' && class_field_value(texts->heap, field, object, &value) &&
           field_address(texts->heap, value, JF_STRING_VALUE);
}

static void append_fields(struct value_texts *texts, const struct class_form *form, uint64_t object,
                          byte_buffer *out)
{
    size_t shown = 0;
    append(out, "{");
    for (size_t i = 0; i < form->field_count && shown < MAX_SHOWN_FIELDS; i++) {
        const struct declared_field *field = &form->fields[i];
        if (shown >= MAX_ANY_FIELDS && !holds_string(texts, field, object))
            continue;
        uint64_t bits;
        const bool readable = class_field_value(texts->heap, field, object, &bits);
        append(out, shown++ ? ", " : "");
        append(out, field->name);
        append(out, "=");
        append_member(texts, field->signature[0], readable, bits, out);
    }
    append(out, shown < form->field_count ? ", …}" : "}");
}

static const char *keep_text(struct vm *vm, const byte_buffer *text)
{
    vm_spend(vm, text->count);
    return text->count ? arena_string(vm->names, text->items, text->count) : "";
}

static struct value_text read_object(struct value_texts *texts, uint64_t object)
{
    struct java_heap *heap = texts->heap;
    const struct klass *klass = heap_is_sliding(heap) ? NULL : oop_klass(heap, object);
    if (!klass)
        return (struct value_text){0};
    const struct class_form *form = form_of(texts, klass);
    if (form->form == FORM_STRING)
        return (struct value_text){string_start(heap, object, MAX_STRING), klass->name, true};
    AUTO_VEC byte_buffer text = {0};
    VEC_RESERVE(&text, USUAL_TEXT);
    bool readable = true;
    if (form->form == FORM_FIELDS) {
        append(&text, klass->name);
        append_fields(texts, form, object, &text);
    } else {
        readable = form->form == FORM_ARRAY ? append_array(texts, klass, object, &text)
                                            : append_by_value(heap, form, object, &text);
    }
    return (struct value_text){readable ? keep_text(heap->vm, &text) : NULL, klass->name, false};
}

struct value_text value_of_object(struct value_texts *texts, uint64_t object)
{
    if (!object)
        return (struct value_text){.text = "null"};
    if (!texts->recent)
        texts->recent = xcalloc(RECENT_OBJECTS, sizeof *texts->recent);
    struct recent_text *recent = &texts->recent[object / 8 % RECENT_OBJECTS];
    if (recent->object != object)
        *recent = (struct recent_text){object, read_object(texts, object)};
    return recent->value;
}
