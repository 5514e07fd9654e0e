/* The boxes of the diagram of who waits for whom, as waits.js takes them. */
#pragma once

#include "render/printer.h"

/* A JSON array. It covers all threads, selected or not, as the header's verdict does. */
struct json_object *parties_json(const struct printer *printer, const struct groups *selected);
