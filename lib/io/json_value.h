/* Building JSON with json-c. A NULL object is JSON's null. */
#pragma once

#include "base/common.h"

#include <json.h>

/* A string that is valid UTF-8, and harmless in a terminal once serialized. Null for NULL. */
json_object *value_text(const char *text);
json_object *value_address(uint64_t address);
/* Null for 0. */
json_object *value_known(int64_t number);

/* `key` is static, and new to the object. The object takes over the value. */
void value_set(json_object *object, const char *key, json_object *value);
/* Adds an empty array or object, and returns it. */
json_object *value_set_array(json_object *object, const char *key);
json_object *value_set_object(json_object *object, const char *key);

/* On one line. It lasts until the value is changed, serialized again or released. */
const char *value_serialize(json_object *value);
/* Trades a value for a small one that serializes alike, at the cost of a copy. */
json_object *value_freeze(json_object *value);
