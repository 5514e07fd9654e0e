#include "capture/small/small_core.h"

#include "capture/write/corefile.h"
#include "format/scraps.h"
#include "process/module_list.h"

void small_core_build(const struct target *target, const struct small_core *contents,
                      byte_buffer *out)
{
    AUTO_VEC range_set segments = {0}, rest = {0};
    ranges_unite(&contents->for_debuggers, &segments);
    modules_identity_ranges(target, &segments);
    ranges_normalize(&segments);
    ranges_subtract(contents->kept, &segments, &rest);
    AUTO_VEC byte_buffer scraps = {0};
    scraps_encode(&rest, &target->memory, &scraps);
    const struct core_description description = {target, .scraps = {scraps.items, scraps.count}};
    corefile_build(&description, &segments, out);
}
