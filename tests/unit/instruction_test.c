/* Instructions that change a register in a way that cannot be followed. Its old value must go. */
#include "instructions/instruction.h"
#include "run.h"

enum { RAX = 0, RDX = 1, RBP = 6, X7 = 7, X29 = 29, AARCH64_SP = 31, STOPS = NO_REGISTER };

static const struct {
    bool is_x86;
    uint8_t bytes[6], forgets;
} CASES[] = {
    {true, {0x48, 0x05, 0x00, 0x02}, RAX},               /* add $0x200, %rax */
    {true, {0x48, 0x95}, RBP},                           /* xchg %rax, %rbp */
    {true, {0x48, 0xf7, 0xf1}, RDX},                     /* div %rcx */
    {true, {0x48, 0x0f, 0xcd}, RBP},                     /* bswap %rbp */
    {true, {0x0f, 0x05}, RAX},                           /* syscall */
    {true, {0x8f, 0xe8, 0x78, 0xc2, 0xec, 0x0e}, STOPS}, /* vprotd, which is no pop */
    {true, {0xd5, 0x08, 0x55}, STOPS},                   /* pushp %rbp */
    {true, {0x0f, 0xa8}, STOPS},                         /* push %gs */
    {false, {0xdf, 0x57, 0x3f, 0x04}, AARCH64_SP},       /* addvl sp, sp, #-2 */
    {false, {0xe7, 0xe3, 0x20, 0x04}, X7},               /* cntb x7 */
    {false, {0x5d, 0x80, 0x21, 0xf8}, X29},              /* swp x1, x29, [x2] */
};

START_TEST(the_register_is_forgotten_or_the_path_ends)
{
    const struct span code = {CASES[_i].bytes, sizeof CASES[_i].bytes};
    struct instruction instruction = {0};
    if (CASES[_i].is_x86)
        decode_x86(code, 0, 8, &instruction);
    else
        decode_aarch64(code, 0, &instruction);
    bool forgets = false;
    for (size_t i = 0; i < instruction.effect_count; i++)
        forgets |= instruction.effects[i].kind == EFFECT_FORGET &&
                   instruction.effects[i].reg == CASES[_i].forgets;
    ck_assert_int_eq(instruction.flow, CASES[_i].forgets == STOPS ? FLOW_STOP : FLOW_NEXT);
    ck_assert(forgets || CASES[_i].forgets == STOPS);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("unknown values");
    tcase_add_loop_test(cases, the_register_is_forgotten_or_the_path_ends, 0, ARRAY_SIZE(CASES));
    return run_cases("instruction", cases);
}
