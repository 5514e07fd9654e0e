/* What the sidecar's writer and reader agree on. */
#pragma once

#include "sidecar/sidecar.h"

#include <json.h>

/* Raised only by a change that an older reader would misread. New keys and members are none. */
enum { SIDECAR_VERSION = 1 };

#define TABLES_MEMBER "jvm-tables.txt"
/* Numbered by the module's place in the manifest. */
#define IMAGE_MEMBER_PREFIX "modules/"
#define IMAGE_MEMBER_SUFFIX ".elf"
