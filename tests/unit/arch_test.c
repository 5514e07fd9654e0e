/* States of a thread that last only a few instructions, or that this machine cannot produce. */
#include "arch/calls.h"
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

START_TEST(a_sleeper_has_only_the_registers_that_proc_shows)
{
    enum { WRITE_CALL = 64, X5 = 5, X19 = 19, SP = 0x30000 };
    const struct arch *arch = arch_find(EM_AARCH64, ELFCLASS64);
    const struct blocked_call call = {WRITE_CALL, {3, MUTEX, 1 << 20, 0, 0, 6}, SP, PC};
    struct arena arena = {0};
    struct thread thread = {0};
    ck_assert_int_eq(arch_stop_effect(arch, NULL, &call), STOP_CUTS_WRITE);
    arch_set_sleeper(arch, &call, 0, SP + 4096, &arena, &thread);
    ck_assert_uint_eq(thread.thread_pointer, SP + 4096);
    ck_assert(arch_is_in_call(arch, &thread, &call));
    ck_assert_uint_eq(thread.registers.values[X5], 6);
    ck_assert(!registers_has(&thread.registers, X19));
    ck_assert(!registers_has(&thread.registers, arch->fp));
    ck_assert(!registers_has(&thread.registers, arch->link_register));
    ck_assert(!arch_restart_call(arch, &arena, &thread));
    arena_free(&arena);
}
END_TEST

/* Of an x86-64 thread with these in orig_rax and rax. */
static bool kernel_frame_fits(const char *function, int64_t number, int64_t result)
{
    const int64_t general[27] = {[10] = result, [15] = number};
    const struct arch *arch = arch_find(EM_X86_64, ELFCLASS64);
    struct thread thread = {.general = {(const uint8_t *)general, sizeof general},
                            .kernel_frames = &function,
                            .kernel_frame_count = 1};
    ck_assert(arch_decode_thread(arch, &thread));
    return arch_kernel_frames_fit(arch, &thread);
}

START_TEST(an_old_kernel_stack_must_name_the_unfinished_call)
{
    enum { READ = 0, WRITE = 1, FUTEX = 202, NO_CALL = -1, ERESTARTSYS = 512 };
    ck_assert(kernel_frame_fits("__x64_sys_futex", FUTEX, -ERESTARTSYS));
    ck_assert(kernel_frame_fits("ksys_read", READ, -ERESTARTSYS));
    ck_assert(!kernel_frame_fits("__x64_sys_futex", NO_CALL, -ERESTARTSYS));
    ck_assert(!kernel_frame_fits("__x64_sys_futex", FUTEX, 0));
    ck_assert(!kernel_frame_fits("__x64_sys_futex", WRITE, -ERESTARTSYS));
    ck_assert(!kernel_frame_fits("__x64_sys_readv", READ, -ERESTARTSYS));
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("threads");
    tcase_add_test(cases, only_a_thread_at_a_system_call_waits);
    tcase_add_test(cases, a_sleeper_has_only_the_registers_that_proc_shows);
    tcase_add_test(cases, an_old_kernel_stack_must_name_the_unfinished_call);
    return run_cases("arch", cases);
}
