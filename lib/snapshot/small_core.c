#include "snapshot/small_core.h"

#include "base/rangeops.h"
#include "corefile/corefile.h"
#include "target/discover.h"

void small_core_build(const struct target *target, const range_set *kept, const range_set *code,
                      byte_buffer *out)
{
    range_set ranges = {0};
    modules_identity_ranges(target, &ranges);
    ranges_unite(code, &ranges);
    ranges_unite(kept, &ranges);
    const struct core_description description = {.target = target, .capture = &target->capture};
    corefile_build(&description, &ranges, &target->memory, out);
    VEC_FREE(&ranges);
}
