/* Usage: direct CORE. Checks a core's direct memory against its copying reader, on several threads,
 * and prints how many bytes it holds. */
#include "base/workers.h"
#include "core/core_file.h"
#include "core/direct_memory.h"
#include "process/target.h"

#include <stdio.h>

enum { PIECE = 4096, THREADS = 4 };

struct check {
    struct direct_memory memory;
    _Atomic bool failed;
};

/* Each extent is found from both of its ends, and nothing is found in the gaps. */
static void check_edges(void *context, unsigned index)
{
    (void)index;
    struct check *check = context;
    const struct direct_memory *memory = &check->memory;
    VEC_EACH (extent, &memory->extents) {
        const uint64_t size = extent->end - extent->start;
        const struct direct_extent *next = direct_memory_find(memory, extent->end);
        uint8_t across[2];
        if (direct_memory_at(memory, extent->start, size) != extent->bytes ||
            direct_memory_at(memory, extent->start, size + 1) ||
            direct_memory_find(memory, extent->end - 1) != extent ||
            (next && next->start != extent->end) ||
            direct_memory_read(memory, extent->end - 1, across, 2) != (next != NULL) ||
            (next && across[1] != next->bytes[0]))
            check->failed = true;
    }
}

int main(int count, char **arguments)
{
    struct error error = {"usage: direct CORE"};
    struct check check = {0};
    struct target *target = count == 2 ? target_open_core(arguments[1], NULL, &error) : NULL;
    if (!target ||
        !direct_memory_open(target, (struct range){0, UINT64_MAX}, &check.memory, &error)) {
        target_close(target);
        puts(error.text);
        return 2;
    }
    workers_run(THREADS, check_edges, &check);
    uint64_t total = 0;
    VEC_EACH (extent, &check.memory.extents) {
        for (uint64_t at = extent->start; at < extent->end; at += PIECE) {
            uint8_t copy[PIECE];
            const size_t size = MIN(PIECE, extent->end - at);
            const uint8_t *bytes = direct_memory_at(&check.memory, at, size);
            if (!bytes || !memory_read(&target->memory, at, copy, size) ||
                memcmp(copy, bytes, size) != 0)
                check.failed = true;
        }
        total += extent->end - extent->start;
    }
    printf("%" PRIu64 "\n", total);
    direct_memory_close(&check.memory);
    target_close(target);
    return check.failed;
}
