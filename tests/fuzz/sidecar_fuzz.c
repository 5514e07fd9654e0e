/* A sidecar's members and manifest. What can be read must survive being written again. */
#include "format/footprint_text.h"
#include "format/sidecar.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    struct sidecar first, second = {0};
    struct error error;
    byte_buffer bytes = {0};
    if (sidecar_read((struct span){data, size}, &arena, &first, &error)) {
        struct footprint footprint;
        footprint_decode(first.footprint, &footprint);
        VEC_FREE(&footprint.resident);
        sidecar_write(&first, &bytes);
        if (!sidecar_read((struct span){bytes.items, bytes.count}, &arena, &second, &error) ||
            second.threads.count != first.threads.count ||
            second.modules.count != first.modules.count)
            abort();
    }
    sidecar_free(&first);
    sidecar_free(&second);
    VEC_FREE(&bytes);
    arena_free(&arena);
    return 0;
}
