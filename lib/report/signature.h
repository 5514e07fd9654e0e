/* A short name for a crash, so that duplicates can be counted across runs and machines. */
#pragma once

#include "report/report.h"

enum { CRASH_SIGNATURE_SIZE = 13 };

/* Hexadecimal digits. It depends on no address, compile mode or way of capture. False if no thread
 * crashed, or if too little is known to tell this crash from others. */
bool crash_signature(const struct report *report, char out[CRASH_SIGNATURE_SIZE]);
