#include "base/hash_seed.h"

#include <sys/random.h>

uint64_t hash_seed = UINT64_C(0x9e3779b97f4a7c15);

__attribute__((constructor)) static void choose_seed(void)
{
    if (getrandom(&hash_seed, sizeof hash_seed, GRND_NONBLOCK) > 0)
        hash_seed |= 1;
}
