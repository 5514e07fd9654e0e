/* Which operation the JVM has stopped its threads for, and since when. */
#pragma once

#include "hotspot/vm/vm.h"
#include "process/unwinder.h"
#include "report/report.h"

/* Fills `report->jvm.collector`, once the safepoint's state is known. With no `unwinder` it reads
 * the same memory, and names nothing. */
void vm_operation_describe(struct vm *vm, const struct unwinder *unwinder, struct report *report);
