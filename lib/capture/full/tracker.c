#include "capture/full/tracker.h"

#include "base/ranges.h"
#include "proc/text.h"
#include "ptrace/remote_userfaultfd.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

/* Newer than some headers. */
enum { MODE_WRITE_PROTECT = 2, FEATURE_ASYNC_PROTECTION = 1 << 15 };

/* The kernel locks the address space while it protects pages or lifts that, and in the second case
 * even page faults wait. This much takes half a millisecond, and divides no huge page. */
#define STEP_SIZE (32 * MIB)

/* Takes the first step off a range that is not empty. */
static struct range take_step(struct range *range)
{
    const struct range step = {range->start,
                               MIN(range->end, align_down(range->start, STEP_SIZE) + STEP_SIZE)};
    range->start = step.end;
    return step;
}

static bool enable(int fd)
{
    struct uffdio_api api = {.api = UFFD_API, .features = FEATURE_ASYNC_PROTECTION};
    return ioctl(fd, UFFDIO_API, &api) == 0;
}

static bool descriptors_allow(const struct proc *proc, struct error *why_not)
{
    DIR *listing = proc_open_listing(proc, "fdinfo");
    if (!listing)
        return error_set(why_not, "we cannot list its open files");
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(listing));) {
        AUTO_FREE char *info = proc_text_read(dirfd(listing), "%s", entry->d_name);
        if (proc_text_number(info, "flags:", 8) & O_DIRECT)
            ok = error_set(why_not, "a device may write to its memory (direct I/O)");
        /* Memory belongs to one userfaultfd at a time, so we would make its own calls fail. One
         * that a killed capture left there has no features. */
        else if (proc_text_number(info, "API:\taa:", 16))
            ok = error_set(why_not, "it uses userfaultfd itself");
    }
    closedir(listing);
    return ok;
}

/* A device writes to a pinned page without going through the page tables. */
static bool devices_may_write(const struct page_finder *finder, const mapping_list *mappings)
{
    AUTO_FREE char *status = proc_read_entry(finder->proc, "status");
    VEC_EACH (mapping, mappings)
        if (mapping->device && ranges_find(&finder->policy.traits.device, mapping->start))
            return true;
    return proc_text_number(status, "VmPin:", 10);
}

/* The part of the mapping that can be tracked, which is mostly empty. */
static struct range heap_part(const struct policy *policy, const struct mapping *mapping)
{
    const struct range part = {MAX(mapping->start, policy->java_heap.start),
                               MIN(mapping->end, policy->java_heap.end)};
    const bool fit = part.start < part.end && mapping->writable &&
                     !ranges_find(&policy->traits.huge, mapping->start) &&
                     policy_treatment(policy, mapping) == TREAT_ANONYMOUS;
    return fit ? part : (struct range){0};
}

static bool has_heap_to_track(const struct policy *policy, const mapping_list *mappings)
{
    VEC_EACH (mapping, mappings)
        if (heap_part(policy, mapping).end)
            return true;
    return false;
}

/* True if all of the range is ours now. It fails if another userfaultfd has any of it. */
static bool claim(int fd, struct range range)
{
    struct uffdio_register request = {.range = {range.start, range.end - range.start},
                                      .mode = MODE_WRITE_PROTECT};
    return ioctl(fd, UFFDIO_REGISTER, &request) == 0;
}

/* A page does not tell who protected it, so two captures must not track at once: the second could
 * protect a part of the heap that was committed anew, and the first would take it for unchanged.
 * The program's headers serve as the lock. They stay mapped, every capture finds the same ones
 * whatever its namespaces, and the kernel unlocks them when we close or die. */
static bool lock_out_others(int fd, const struct target *target)
{
    const struct mapping *headers = mappings_find(&target->mappings, target_auxv(target, AT_PHDR));
    return headers && claim(fd, (struct range){headers->start, headers->end});
}

bool tracker_start(struct tracker *tracker, struct target *target, uint32_t max_pause_ms,
                   struct error *why_not)
{
    const struct page_finder *finder = tracker->finder;
    AUTO_CLOSE const int own = (int)syscall(SYS_userfaultfd, USERFAULTFD_FLAGS);
    if (!finder->pagemap->can_scan || !enable(own))
        return error_set(why_not, "that needs Linux 6.7, and the right to call userfaultfd");
    if (devices_may_write(finder, &target->mappings))
        return error_set(why_not, "a device may write to its memory (pinned or mapped pages)");
    if (!descriptors_allow(finder->proc, why_not))
        return false;
    if (!has_heap_to_track(&finder->policy, &target->mappings))
        return error_set(why_not,
                         "it has no Java heap, or one in shared memory (ZGC) or hugetlbfs");
    tracker->fd = remote_userfaultfd_create(finder->proc, &target->mappings, max_pause_ms,
                                            &target->capture.pause_ns, why_not);
    if (tracker->fd < 0)
        return false;
    if (!enable(tracker->fd))
        error_set(why_not, "its userfaultfd cannot protect pages");
    else if (!lock_out_others(tracker->fd, target))
        error_set(why_not, "another capture is tracking them");
    else
        return true;
    tracker_stop(tracker);
    return false;
}

/* Closing would do it too, but all in one step. */
static void release(int fd, struct range range)
{
    while (range.start < range.end) {
        const struct range step = take_step(&range);
        ioctl(fd, UFFDIO_UNREGISTER, &(struct uffdio_range){step.start, step.end - step.start});
    }
}

void tracker_stop(struct tracker *tracker)
{
    VEC_EACH (range, &tracker->registered)
        release(tracker->fd, *range);
    close_pointee(&tracker->fd);
    tracker->fd = -1;
    VEC_FREE(&tracker->unchanged);
    VEC_FREE(&tracker->registered);
    VEC_FREE(&tracker->unreliable);
}

/* Committing makes a new mapping, which is nobody's. Each is claimed after its pages were looked
 * at, so that protection by a tool that ignores our lock is not taken for ours. */
void tracker_find_unchanged(struct tracker *tracker, const mapping_list *mappings)
{
    if (tracker->fd < 0)
        return;
    const struct page_finder *finder = tracker->finder;
    AUTO_VEC range_set protected = {0};
    tracker->registered.count = tracker->unchanged.count = 0;
    VEC_EACH (mapping, mappings) {
        const struct range part = heap_part(&finder->policy, mapping);
        if (!part.end)
            continue;
        protected.count = 0;
        pagemap_find_protected(finder->pagemap, part, &protected);
        if (!claim(tracker->fd, part))
            continue;
        ranges_add(&tracker->registered, part.start, part.end);
        ranges_subtract(&protected, &tracker->unreliable, &tracker->unchanged);
    }
}

void tracker_select(const struct tracker *tracker, const run_list *runs, run_list *out)
{
    AUTO_VEC range_set rest = {0};
    VEC_EACH (run, runs) {
        rest.count = 0;
        ranges_without(&tracker->unchanged, (struct range){run->key, run->key + run->size}, &rest);
        VEC_EACH (keys, &rest)
            VEC_PUSH(out, (struct run){keys->start, keys->end - keys->start, run->source, run->fd,
                                       run->file_offset + (keys->start - run->key)});
    }
}

void tracker_protect(struct tracker *tracker, const run_list *runs)
{
    if (tracker->fd < 0)
        return;
    AUTO_VEC range_set copied = {0}, ours = {0};
    runs_keys(runs, &copied);
    VEC_EACH (range, &tracker->registered)
        ranges_within(&copied, *range, &ours);
    VEC_EACH (range, &ours)
        for (struct range rest = *range; rest.start < rest.end;)
            pagemap_protect(tracker->finder->pagemap, take_step(&rest));
    ranges_unite(&tracker->unchanged, &copied);
    tracker->unreliable.count = 0;
    ranges_subtract(&tracker->registered, &copied, &tracker->unreliable);
}
