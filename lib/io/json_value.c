#include "io/json_value.h"

#include "base/text.h"

#include <stdio.h>

const char *value_serialize(json_object *value)
{
    return json_object_to_json_string_ext(value,
                                          JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE);
}

/* Takes over `json`. */
static json_object *value_verbatim(char *json)
{
    json_object *value = json_object_new_boolean(false);
    json_object_set_serializer(value, json_object_userdata_to_json_string, json,
                               json_object_free_userdata);
    return value;
}

json_object *value_freeze(json_object *value)
{
    json_object *frozen = value_verbatim(xstrdup(value_serialize(value)));
    json_object_put(value);
    return frozen;
}

json_object *value_text(const char *text)
{
    if (!text || text_is_harmless(text))
        return text ? json_object_new_string(text) : NULL;
    /* json-c escapes only what JSON requires. The terminal's escapes for the rest are JSON's too.
     */
    AUTO_FREE char *valid = text_repair(text);
    json_object *string = json_object_new_string(valid);
    json_object *value = value_verbatim(text_escape(value_serialize(string)));
    json_object_put(string);
    return value;
}

json_object *value_address(uint64_t address)
{
    char text[24];
    snprintf(text, sizeof text, "0x%" PRIx64, address);
    return json_object_new_string(text);
}

json_object *value_known(int64_t number)
{
    return number ? json_object_new_int64(number) : NULL;
}

void value_set(json_object *object, const char *key, json_object *value)
{
    json_object_object_add_ex(object, key, value,
                              JSON_C_OBJECT_ADD_KEY_IS_NEW | JSON_C_OBJECT_KEY_IS_CONSTANT);
}

json_object *value_set_array(json_object *object, const char *key)
{
    json_object *array = json_object_new_array_ext(4);
    value_set(object, key, array);
    return array;
}

json_object *value_set_object(json_object *object, const char *key)
{
    json_object *member = json_object_new_object();
    value_set(object, key, member);
    return member;
}
