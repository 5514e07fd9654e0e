/* Reading /proc. What would need a system-wide setting is tested with the data that the kernel
 * gives then. */
#include "base/activity.h"
#include "proc/refusal.h"
#include "proc/residency.h"
#include "run.h"

#include <fcntl.h>
#include <sys/mman.h>

#define STATUS(uid, capabilities)                                                                  \
    "Name:\tjava\nTracerPid:\t0\nUid:\t" uid "\t" uid "\t" uid "\t" uid "\nGid:\t9\t9\t9\t9\n"     \
    "CapPrm:\t" capabilities "\nCapEff:\t" capabilities "\nSeccomp:\t0\n"
#define USER STATUS("1000", "0000000000000000")
#define ROOT STATUS("0", "000001ffffffffff")

static const struct {
    struct refusal_evidence evidence;
    const char *cause, *remedy;
} refusals[] = {
    {{USER, USER, .yama_scope = "1\n"}, "ptrace_scope is 1", "CAP_SYS_PTRACE"},
    {{USER, USER, .yama_scope = "2\n"}, "ptrace_scope is 2", "as root"},
    {{ROOT, USER, .yama_scope = "3\n"}, "ptrace_scope is 3", "kernel core"},
    {{USER, ROOT, .yama_scope = "1\n"}, "another user", "sudo"},
    {{ROOT, USER, .yama_scope = "1\n"}, "SELinux", "on the host"},
    {{USER, STATUS("1000", "0000000000000400"), .yama_scope = "0\n"}, "capability", "--cap-add"},
};

START_TEST(a_refusal_names_its_cause_and_remedy)
{
    struct error error;
    ck_assert(!refusal_explain(7, &refusals[_i].evidence, &error));
    ck_assert_msg(strstr(error.text, refusals[_i].cause) && strstr(error.text, refusals[_i].remedy),
                  "%s", error.text);
}
END_TEST

START_TEST(swapped_pages_hold_data)
{
    const uint64_t entries[] = {
        0x0000000000000000, /* Never touched. */
        0x8180000000123456, /* Present. */
        0x4080000000004a20, /* Swapped. */
        0x0080000000000000, /* Absent, but soft-dirty. */
        0xa080000000234567, /* A file's. */
        0x440000000000009f, /* A guard marker. */
    };
    struct pagemap pagemap = {.fd = memfd_create("pagemap", 0), .page_size = 4096};
    ck_assert_int_eq(write(pagemap.fd, entries, sizeof entries), sizeof entries);
    const struct range all = {0, ARRAY_SIZE(entries) * 4096};
    const struct range expected[] = {{0x1000, 0x3000}, {0x4000, 0x5000}};
    range_set found = {0};
    pagemap_find(&pagemap, all, _i ? PAGES_HELD : PAGES_PRIVATE, &found);
    ck_assert_uint_eq(found.count, _i ? 2 : 1);
    ck_assert(memcmp(found.items, expected, found.count * sizeof *expected) == 0);
    VEC_FREE(&found);
    pagemap_close(&pagemap);
}
END_TEST

/* One scan ends at a number of pages or of ranges, so both limits are passed several times. */
START_TEST(a_search_in_steps_finds_each_page_once)
{
    const size_t page = (size_t)getpagesize(), dense = 160 * MIB / page, count = dense + 2000;
    uint8_t *memory =
        mmap(NULL, count * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, count * page, MADV_NOHUGEPAGE);
    const uint64_t start = (uintptr_t)memory;
    AUTO_VEC range_set touched = {0}, found = {0};
    for (size_t i = 1; i < count; i += i < dense ? 1 : 2) {
        memory[i * page] = 1;
        ranges_add(&touched, start + i * page, start + (i + 1) * page);
    }
    struct pagemap pagemap;
    pagemap_open(&pagemap, &(struct proc){.pid = getpid(),
                                          .directory = open("/proc/self", O_PATH),
                                          .page_size = page});
    pagemap_find(&pagemap, (struct range){start, start + count * page}, PAGES_HELD, &found);
    ck_assert_uint_eq(found.count, touched.count);
    ck_assert(touched.items &&
              memcmp(found.items, touched.items, found.count * sizeof *found.items) == 0);
    pagemap_close(&pagemap);
}
END_TEST

START_TEST(a_thread_that_never_sleeps_burns_unless_it_reads)
{
    struct cpu_counters now = {
        .age_ns = 258 * NS_PER_MS, .cpu_ns = 256 * NS_PER_MS, .calls = 160, .bytes = 160};
    struct cpu_use use = cpu_use_between(&(struct cpu_counters){0}, &now, 1);
    ck_assert(cpu_use_is_burning(&use));
    now.bytes_read = 80;
    use = cpu_use_between(&(struct cpu_counters){0}, &now, 1);
    ck_assert(!cpu_use_is_burning(&use));
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("recorded");
    tcase_add_loop_test(cases, a_refusal_names_its_cause_and_remedy, 0, ARRAY_SIZE(refusals));
    tcase_add_loop_test(cases, swapped_pages_hold_data, 0, 2);
    tcase_add_test(cases, a_thread_that_never_sleeps_burns_unless_it_reads);
    tcase_add_test(cases, a_search_in_steps_finds_each_page_once);
    return run_cases("proc", cases);
}
