#include "snapshot/small_core.h"

#include "base/rangeops.h"
#include "base/scraps.h"
#include "corefile/corefile.h"
#include "target/discover.h"

void small_core_build(const struct target *target, const range_set *kept,
                      const range_set *for_debuggers, byte_buffer *out)
{
    range_set segments = {0}, rest = {0};
    modules_identity_ranges(target, &segments);
    ranges_unite(for_debuggers, &segments);
    ranges_subtract(kept, &segments, &rest);
    byte_buffer scraps = {0};
    scraps_encode(&rest, &target->memory, &scraps);
    VEC_FREE(&rest);

    const struct core_description description = {
        .target = target, .capture = &target->capture, .scraps = {scraps.items, scraps.count}};
    corefile_build(&description, &segments, &target->memory, out);
    VEC_FREE(&scraps);
    VEC_FREE(&segments);
}
