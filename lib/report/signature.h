/* A short name for a crash, so that duplicates can be counted across runs and machines. */
#pragma once

#include "report/report.h"

enum { CRASH_SIGNATURE_SIZE = 13 };

/* Hexadecimal digits. It depends on no address, line number or compile mode. The report must hold a
 * crash. */
void crash_signature(const struct report *report, char out[CRASH_SIGNATURE_SIZE]);
