/* What a report says of the collector and of safepoints. */
#pragma once

#include "report/report.h"

/* Whether the JVM is waiting for this thread to stop. */
bool thread_holds_up_safepoint(const struct report_thread *thread);
