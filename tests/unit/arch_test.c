/* States of an aarch64 thread that last only a few instructions. */
#include "arch/arch.h"
#include "run.h"

#include <elf.h>
#include <linux/futex.h>

enum { PC = 0x10000, MUTEX = 0x20000, FUTEX_CALL = 98, PC_SLOT = 32 };

static size_t read_instruction(void *source, uint64_t address, void *out, size_t size)
{
    if (!source || address != PC)
        return 0;
    memcpy(out, source, size);
    return size;
}

/* With the registers that an earlier futex call leaves, and then a mutex as the first argument. */
static uint64_t futex_at(uint32_t *instruction)
{
    const uint64_t general[34] = {
        [0] = MUTEX, [1] = FUTEX_WAIT_PRIVATE, [8] = FUTEX_CALL, [PC_SLOT] = PC};
    const struct arch *arch = arch_find(EM_AARCH64, ELFCLASS64);
    struct thread thread = {.general = {(const uint8_t *)general, sizeof general}};
    ck_assert(arch_decode_thread(arch, &thread));
    return arch_awaited_futex(arch, &(struct memory){read_instruction, instruction, 8}, &thread);
}

START_TEST(only_a_thread_at_a_system_call_waits)
{
    ck_assert_uint_eq(futex_at(&(uint32_t){0xd4000001 /* svc */}), MUTEX);
    ck_assert_uint_eq(futex_at(&(uint32_t){0xd65f03c0 /* ret */}), 0);
    ck_assert_uint_eq(futex_at(NULL), MUTEX);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("aarch64");
    tcase_add_test(cases, only_a_thread_at_a_system_call_waits);
    return run_cases("arch", cases);
}
