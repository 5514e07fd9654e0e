/* Compressed streams, seek tables and archives, and a sidecar's match with its core. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    target_close(fuzz_open_core(data, size));
    return 0;
}
