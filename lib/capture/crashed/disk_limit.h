/* Keeping a process that crashes again and again from filling the disk. Nothing is deleted. */
#pragma once

#include "base/common.h"

/* The bytes that another capture may take: what earlier captures with this prefix leave of `limit`,
 * and no more than leaves a twentieth of the file system, or 1 GiB, free. A `limit` of 0 means a
 * tenth of the file system. `taken` is what that capture has written so far, to nameless files. */
uint64_t disk_limit_room(const char *prefix, uint64_t limit, uint64_t taken);
