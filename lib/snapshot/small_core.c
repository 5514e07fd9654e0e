#include "snapshot/small_core.h"

#include "base/rangeops.h"
#include "base/scraps.h"
#include "corefile/corefile.h"
#include "target/discover.h"

static byte_buffer encode_rest(const struct target *target, const struct small_core *contents,
                               const range_set *segments)
{
    range_set elsewhere = {0}, rest = {0};
    ranges_unite(segments, &elsewhere);
    ranges_unite(&contents->left_out, &elsewhere);
    ranges_subtract(contents->kept, &elsewhere, &rest);
    byte_buffer scraps = {0};
    scraps_encode(&rest, &target->memory, &scraps);
    VEC_FREE(&rest);
    VEC_FREE(&elsewhere);
    return scraps;
}

void small_core_build(const struct target *target, const struct small_core *contents,
                      byte_buffer *out)
{
    range_set segments = {0};
    ranges_subtract(&contents->for_debuggers, &contents->left_out, &segments);
    modules_identity_ranges(target, &segments);
    ranges_normalize(&segments);
    byte_buffer scraps = encode_rest(target, contents, &segments);
    const struct core_description description = {
        .target = target, .capture = &target->capture, .scraps = {scraps.items, scraps.count}};
    corefile_build(&description, &segments, &target->memory, out);
    VEC_FREE(&scraps);
    VEC_FREE(&segments);
}
