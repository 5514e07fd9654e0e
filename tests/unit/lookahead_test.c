/* The look-ahead on aarch64 code, which the default tests cannot run. */
#include "instructions/lookahead.h"
#include "run.h"

#include <elf.h>

enum { CODE = 0x10000, CALLER = 0x20000, STACK = 0x80000, STACK_TOP = 0x90000, MAX_LENGTH = 12 };

/* Each is a whole function: it returns to its caller, with the stack as it was. */
static const uint32_t FUNCTIONS[][MAX_LENGTH] = {
    {
        /* Vector registers saved downwards by a register. */
        0xa9bf7bfd, /* stp x29, x30, [sp, #-16]! */
        0x928003e8, /* mov x8, #-32 */
        0xd10083ff, /* sub sp, sp, #32 */
        0x0c882fe0, /* st1 {v0.1d-v3.1d}, [sp], x8 */
        0x0c002fe4, /* st1 {v4.1d-v7.1d}, [sp] */
        0x0cdf2fe4, /* ld1 {v4.1d-v7.1d}, [sp], #32 */
        0x0cdf2fe0, /* ld1 {v0.1d-v3.1d}, [sp], #32 */
        0xa8c17bfd, /* ldp x29, x30, [sp], #16 */
        0xd65f03c0, /* ret */
    },
    {
        /* A frame too large for an immediate. */
        0xd282740c, /* mov x12, #5024 */
        0xcb2c63ff, /* sub sp, sp, x12 */
        0xa9007bfd, /* stp x29, x30, [sp] */
        0x94000400, /* bl .+4096 */
        0xa9407bfd, /* ldp x29, x30, [sp] */
        0xd282740c, /* mov x12, #5024 */
        0x8b2c63ff, /* add sp, sp, x12 */
        0xd65f03c0, /* ret */
    },
    {
        /* Room for a number of words. */
        0xd2800083, /* mov x3, #4 */
        0xcb236fff, /* sub sp, sp, x3, uxtx #3 */
        0x910083ff, /* add sp, sp, #32 */
        0xd65f03c0, /* ret */
    },
    {
        /* A signed return address. */
        0xd503233f, /* paciasp */
        0xa9be7bfd, /* stp x29, x30, [sp, #-32]! */
        0x910003fd, /* mov x29, sp */
        0x94000400, /* bl .+4096 */
        0xa8c27bfd, /* ldp x29, x30, [sp], #32 */
        0xd65f0bff, /* retaa */
    },
    {
        /* A jump into an unrolled loop. */
        0xd10043ff, /* sub sp, sp, #16 */
        0x10000089, /* adr x9, .+16 */
        0xcb080529, /* sub x9, x9, x8, lsl #1 */
        0xd61f0120, /* br x9 */
        0xa9000401, /* stp x1, x1, [x0] */
        0x910043ff, /* add sp, sp, #16 */
        0xd65f03c0, /* ret */
    },
    {
        /* A system call. */
        0xa9bf7bfd, /* stp x29, x30, [sp, #-16]! */
        0xd4000001, /* svc #0 */
        0xa8c17bfd, /* ldp x29, x30, [sp], #16 */
        0xd65f03c0, /* ret */
    },
    {
        /* A jump into an unrolled loop, once its target is known. */
        0xd10043ff, /* sub sp, sp, #16 */
        0x10000069, /* adr x9, .+12 */
        0xd61f0120, /* br x9 */
        0xd4200000, /* brk #0 */
        0x910043ff, /* add sp, sp, #16 */
        0xd65f03c0, /* ret */
    },
};

static size_t read_code(void *function, uint64_t address, void *out, size_t size)
{
    const uint64_t offset = address - CODE;
    if (offset >= sizeof FUNCTIONS[0])
        return 0;
    size = MIN(size, sizeof FUNCTIONS[0] - offset);
    memcpy(out, (const uint8_t *)function + offset, size);
    return size;
}

static bool keep_return(void *kept, const struct lookahead_exit *exit)
{
    *(struct lookahead_exit *)kept = *exit;
    return exit->flow == FLOW_RETURN;
}

START_TEST(a_function_is_followed_to_its_return)
{
    const struct arch *arch = arch_find(EM_AARCH64, ELFCLASS64);
    struct lookahead_exit exit;
    const struct lookahead lookahead = {
        .arch = arch,
        .memory = &(struct memory){read_code, (void *)FUNCTIONS[_i], arch->word_size},
        .code = {CODE, CODE + sizeof FUNCTIONS[0]},
        .stack = {STACK, STACK_TOP},
        .accept = keep_return,
        .context = &exit,
    };
    struct registers start = {.pc = CODE};
    registers_set(&start, arch->sp, STACK_TOP);
    registers_set(&start, arch->link_register, CALLER);
    ck_assert(lookahead_search(&lookahead, &start));
    ck_assert_uint_eq(exit.target, CALLER);
    ck_assert_uint_eq(exit.registers.values[arch->sp], STACK_TOP);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("aarch64");
    tcase_add_loop_test(cases, a_function_is_followed_to_its_return, 0, ARRAY_SIZE(FUNCTIONS));
    return run_cases("lookahead", cases);
}
