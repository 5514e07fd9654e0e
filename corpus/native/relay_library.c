/* The library of relay.c. -Dhand_over=NAME makes another build with the same code, and -DOTHER_CODE
 * one with other code. */

static __attribute__((noinline)) int hand_over(int (*callback)(void))
{
#ifdef OTHER_CODE
    return callback() + 3;
#else
    return callback() + 2;
#endif
}

int relay(int (*callback)(void))
{
    return hand_over(callback) + 1;
}
