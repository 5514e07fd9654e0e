/* The walk from generated code that was stopped anywhere, or that called out without telling the
 * JVM. Its frame may be half built, half gone, or never exist. */
#pragma once

#include "hotspot/frame.h"

/* Accepts a reading of the top frame only if the whole run of Java frames then checks out; on
 * failure nothing is appended. Without `interrupted`, the pc is a return address. */
bool java_walk_from_registers(struct java_walk *walk, const struct registers *registers,
                              bool interrupted);

/* Reads what the above would read to get out of the code at `pc`, whatever the registers hold. */
void java_survey_code(struct java_walk *walk, uint64_t pc);
