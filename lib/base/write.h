/* Writing all of some bytes to a descriptor. False with errno set. */
#pragma once

#include "base/cursor.h"

bool write_all(int fd, struct span bytes);
bool write_all_at(int fd, struct span bytes, uint64_t offset);
