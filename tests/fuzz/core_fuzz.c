/* A core's headers and notes, the modules in its memory, and the report of it. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct target *target = fuzz_open_core(data, size);
    if (target) {
        fuzz_report(target, NULL, size, false);
        fuzz_info(target, NULL, size);
    }
    fuzz_use_target(target);
    return 0;
}
