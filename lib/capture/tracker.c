#include "capture/tracker.h"

#include "base/rangeops.h"
#include "proc/errand.h"
#include "proc/text.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

/* Newer than some headers. */
enum { MODE_WRITE_PROTECT = 2, FEATURE_ASYNC_PROTECTION = 1 << 15 };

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
static bool devices_may_write(const struct surveyor *surveyor, const mapping_list *mappings)
{
    AUTO_FREE char *status = proc_read_entry(surveyor->proc, "status");
    VEC_EACH (mapping, mappings)
        if (mapping->device && ranges_find(&surveyor->policy.traits.device, mapping->start))
            return true;
    return proc_text_number(status, "VmPin:", 10);
}

bool tracker_start(struct tracker *tracker, const mapping_list *mappings, uint32_t max_pause_ms,
                   uint64_t *pause_ns, struct error *why_not)
{
    const struct surveyor *surveyor = tracker->surveyor;
    AUTO_CLOSE const int own = (int)syscall(SYS_userfaultfd, USERFAULTFD_FLAGS);
    if (!surveyor->pagemap->can_scan || !enable(own))
        return error_set(why_not, "that needs Linux 6.7, and the right to call userfaultfd");
    if (devices_may_write(surveyor, mappings))
        return error_set(why_not, "a device may write to its memory (pinned or mapped pages)");
    if (!descriptors_allow(surveyor->proc, why_not))
        return false;
    const int fd =
        errand_make_userfaultfd(surveyor->proc, mappings, max_pause_ms, pause_ns, why_not);
    if (fd < 0)
        return false;
    if (!enable(fd)) {
        close(fd);
        return error_set(why_not, "its userfaultfd cannot protect pages");
    }
    tracker->fd = fd;
    return true;
}

void tracker_stop(struct tracker *tracker)
{
    close_pointee(&tracker->fd);
    tracker->fd = -1;
    VEC_FREE(&tracker->watched);
    VEC_FREE(&tracker->unchanged);
    VEC_FREE(&tracker->registered);
    VEC_FREE(&tracker->unreliable);
}

static void find_unchanged(struct tracker *tracker, const mapping_list *mappings)
{
    const struct surveyor *surveyor = tracker->surveyor;
    const struct mapping_traits *traits = &surveyor->policy.traits;
    range_set ours = {0}, protected = {0};
    tracker->watched.count = tracker->unchanged.count = 0;
    VEC_EACH (mapping, mappings)
        if (mapping->writable && !ranges_find(&traits->huge, mapping->start) &&
            policy_treatment(&surveyor->policy, mapping) == TREAT_ANONYMOUS)
            VEC_PUSH(&tracker->watched, (struct range){mapping->start, mapping->end});
    VEC_EACH (range, &tracker->watched)
        ranges_within(&tracker->registered, *range, &ours);
    VEC_EACH (range, &ours)
        pagemap_find_protected(surveyor->pagemap, *range, &protected);
    ranges_subtract(&protected, &tracker->unreliable, &tracker->unchanged);
    VEC_FREE(&ours);
    VEC_FREE(&protected);
}

void tracker_select(struct tracker *tracker, const mapping_list *mappings, const run_list *runs,
                    run_list *out)
{
    range_set rest = {0};
    if (tracker->fd >= 0)
        find_unchanged(tracker, mappings);
    VEC_EACH (run, runs) {
        rest.count = 0;
        ranges_without(&tracker->unchanged, (struct range){run->key, run->key + run->size}, &rest);
        VEC_EACH (keys, &rest)
            VEC_PUSH(out, (struct run){keys->start, keys->end - keys->start, run->source, run->fd,
                                       run->file_offset + (keys->start - run->key)});
    }
    VEC_FREE(&rest);
}

static void register_mappings(struct tracker *tracker)
{
    range_set unchanged = {0};
    tracker->registered.count = 0;
    VEC_EACH (range, &tracker->watched) {
        struct uffdio_register request = {.range = {range->start, range->end - range->start},
                                          .mode = MODE_WRITE_PROTECT};
        unchanged.count = 0;
        ranges_within(&tracker->unchanged, *range, &unchanged);
        /* With an unchanged page, it is ours already. */
        if (unchanged.count || ioctl(tracker->fd, UFFDIO_REGISTER, &request) == 0)
            ranges_add(&tracker->registered, range->start, range->end);
    }
    VEC_FREE(&unchanged);
}

void tracker_protect(struct tracker *tracker, const run_list *runs)
{
    if (tracker->fd < 0)
        return;
    register_mappings(tracker);
    range_set copied = {0};
    runs_keys(runs, &copied);
    ranges_unite(&tracker->unchanged, &copied);
    tracker->unreliable.count = 0;
    ranges_subtract(&tracker->registered, &copied, &tracker->unreliable);
    VEC_FREE(&copied);
    VEC_EACH (run, runs) {
        const struct range range = {run->key, run->key + run->size};
        if (ranges_cover(&tracker->registered, range))
            pagemap_protect(tracker->surveyor->pagemap, range);
    }
}
