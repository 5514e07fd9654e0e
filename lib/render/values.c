#include "render/values.h"

#include "base/text.h"
#include "io/json_value.h"

static void print_known(struct writer *out, const char *indent, const struct frame_value *value)
{
    writer_put(out, indent);
    writer_put(out, "  ");
    writer_style(out, STYLE_NAME);
    writer_text(out, value->name);
    writer_style(out, STYLE_PLAIN);
    writer_put(out, " = ");
    AUTO_VEC byte_buffer quoted = {0};
    if (value->is_string) {
        text_append_quoted(&quoted, value->text);
        VEC_PUSH(&quoted, '\0');
    }
    writer_text(out, value->is_string ? (const char *)quoted.items : value->text);
    writer_end_line(out);
}

static void print_names(struct writer *out, const char *indent, const struct frame_values *values,
                        enum value_state state, const char *heading)
{
    size_t count = 0;
    for (size_t i = 0; i < values->count; i++) {
        if (values->items[i].state != state)
            continue;
        if (!count++) {
            writer_put(out, indent);
            writer_style(out, STYLE_DIM);
        }
        writer_put(out, count == 1 ? heading : ", ");
        writer_text(out, values->items[i].name);
    }
    if (count)
        writer_end_line(out);
}

void print_values(struct writer *out, const char *indent, const struct frame_values *values)
{
    for (size_t i = 0; i < values->count; i++)
        if (values->items[i].state == VALUE_KNOWN)
            print_known(out, indent, &values->items[i]);
    print_names(out, indent, values, VALUE_OPTIMIZED_OUT, "  optimized out: ");
    print_names(out, indent, values, VALUE_UNREADABLE, "  not readable: ");
}

static void put_member(struct writer *out, const char *opening, const char *text,
                       struct addrmap *serialized)
{
    writer_put(out, opening);
    char *json = addrmap_find(serialized, (uintptr_t)text);
    if (!json) {
        json_object *string = value_text(text);
        const char *made = value_serialize(string);
        json = addrmap_add(serialized, (uintptr_t)text, strlen(made) + 1);
        memcpy(json, made, strlen(made) + 1);
        json_object_put(string);
    }
    writer_put(out, json);
}

void put_values_json(struct writer *out, const struct frame_values *values,
                     struct addrmap *serialized)
{
    writer_put(out, "[");
    for (size_t i = 0; i < values->count; i++) {
        const struct frame_value *value = &values->items[i];
        put_member(out, i ? ",{\"name\":" : "{\"name\":", value->name, serialized);
        put_member(out, ",\"type\":", value->type, serialized);
        put_member(out, ",\"value\":", value->text, serialized);
        if (value->class_name)
            put_member(out, ",\"class\":", value->class_name, serialized);
        writer_put(out, value->state == VALUE_UNREADABLE ? ",\"unreadable\":true}" : "}");
    }
    writer_put(out, "]");
}
