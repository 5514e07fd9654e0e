/* A crash in the JSON report. */
#pragma once

#include "io/json_value.h"
#include "render/printer.h"

/* The member `crash`: null if no signal or error ended the process. */
json_object *crash_json(const struct printer *printer);
