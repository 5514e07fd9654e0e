/* A core's headers and notes, and the modules in its memory. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_use_target(fuzz_open_core(data, size));
    return 0;
}
