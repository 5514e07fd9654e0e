#include "proc/xsave.h"

enum { SMALLEST_XSAVE_SIZE = 576 };

#if defined __x86_64__ || defined __i386__
#include <cpuid.h>

enum { XSAVE_LEAF = 0xd, FIRST_EXTENDED_FEATURE = 2 };

size_t xsave_components(uint64_t features, struct xsave_component out[MAX_XSAVE_COMPONENTS])
{
    size_t count = 0;
    for (uint32_t feature = FIRST_EXTENDED_FEATURE; feature < MAX_XSAVE_COMPONENTS; feature++) {
        unsigned size, offset, unused;
        if (features >> feature & 1 &&
            __get_cpuid_count(XSAVE_LEAF, feature, &size, &offset, &unused, &unused))
            out[count++] = (struct xsave_component){feature, size, offset, 0};
    }
    return count;
}
#else
size_t xsave_components(uint64_t features, struct xsave_component out[MAX_XSAVE_COMPONENTS])
{
    (void)features, (void)out;
    return 0;
}
#endif

uint32_t xsave_size(uint64_t features)
{
    uint32_t total = SMALLEST_XSAVE_SIZE;
    struct xsave_component components[MAX_XSAVE_COMPONENTS];
    for (size_t i = xsave_components(features, components); i-- > 0;)
        total = MAX(total, components[i].offset + components[i].size);
    return total;
}
