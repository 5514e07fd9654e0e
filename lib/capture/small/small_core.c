#include "capture/small/small_core.h"

#include "base/ranges.h"
#include "capture/write/corefile.h"
#include "format/scraps.h"
#include "process/module_list.h"

static byte_buffer encode_rest(const struct target *target, const struct small_core *contents,
                               const range_set *segments)
{
    range_set rest = {0};
    ranges_subtract(contents->kept, segments, &rest);
    byte_buffer scraps = {0};
    scraps_encode(&rest, &target->memory, &scraps);
    VEC_FREE(&rest);
    return scraps;
}

enum { SIGINFO_SIZE = 128 };

/* It ends after the fault's address, or the sender's ids. Next is the value that `sigqueue` sent.
 */
static struct span siginfo_without_value(const struct target *target, uint8_t out[SIGINFO_SIZE])
{
    enum { HEAD_SIZE = 12, SENDER_SIZE = 8 };
    const size_t size = align_up(HEAD_SIZE, target->arch->word_size) + SENDER_SIZE;
    memset(out, 0, SIGINFO_SIZE);
    if (target->siginfo.size)
        memcpy(out, target->siginfo.data, MIN(target->siginfo.size, size));
    return (struct span){out, SIGINFO_SIZE};
}

void small_core_build(const struct target *target, const struct small_core *contents,
                      byte_buffer *out)
{
    range_set segments = {0};
    ranges_unite(&contents->for_debuggers, &segments);
    modules_identity_ranges(target, &segments);
    ranges_normalize(&segments);
    byte_buffer scraps = encode_rest(target, contents, &segments);
    uint8_t siginfo[SIGINFO_SIZE];
    struct target view = *target;
    view.siginfo = siginfo_without_value(target, siginfo);
    const struct core_description description = {
        .target = &view, .capture = &target->capture, .scraps = {scraps.items, scraps.count}};
    corefile_build(&description, &segments, &target->memory, out);
    VEC_FREE(&scraps);
    VEC_FREE(&segments);
}
