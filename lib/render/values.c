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

/* An object of json-c for each string would take most of the time. Text with no control characters
 * is quoted alike in JSON. */
static void put_member(struct writer *out, const char *opening, const char *text)
{
    writer_put(out, opening);
    if (text && text_is_harmless(text)) {
        text_append_quoted(&out->bytes, text);
        return;
    }
    json_object *string = value_text(text);
    writer_put(out, value_serialize(string));
    json_object_put(string);
}

void put_values_json(struct writer *out, const struct frame_values *values)
{
    writer_put(out, "[");
    for (size_t i = 0; i < values->count; i++) {
        const struct frame_value *value = &values->items[i];
        put_member(out, i ? ",{\"name\":" : "{\"name\":", value->name);
        put_member(out, ",\"type\":", value->type);
        put_member(out, ",\"value\":", value->text);
        if (value->class_name)
            put_member(out, ",\"class\":", value->class_name);
        writer_put(out, value->state == VALUE_UNREADABLE ? ",\"unreadable\":true}" : "}");
    }
    writer_put(out, "]");
}
