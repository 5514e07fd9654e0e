/* A core's notes: threads, process facts, mapped files, and our own record of the capture. */
#include "base/addrmap.h"
#include "core/core_state.h"
#include "elf/note_stream.h"
#include "format/activity_note.h"
#include "format/core_note.h"

#include <limits.h>
#include <signal.h>

enum {
    MAX_NOTES = 16 * MAX_CORE_THREADS,
    MAX_KEPT_REGSET = 128, /* The larger ones are vector registers, which no walk needs. */
    MAX_AUXV = 4096,
    COMMAND_SIZE = 16,
};

/* The description, for as long as the target lives. */
static struct span keep(struct core *core, const struct note *note)
{
    uint8_t *bytes = arena_alloc(&core->target->arena, note->size);
    return (struct span){bytes, input_read(core->input, note->offset, bytes, note->size)};
}

static void read_status(struct core *core, const struct note *note)
{
    const struct arch *arch = core->target->arch;
    struct thread thread = {.no_registers = "its registers in the core are damaged"};
    if (note->size == arch->prstatus.size)
        thread = thread_from_prstatus(arch, keep(core, note));
    VEC_PUSH(&core->target->threads, thread);
    core->thread_is_open = true;
}

static void read_process(struct core *core, const struct note *note)
{
    struct target *target = core->target;
    const struct arch *arch = target->arch;
    if (note->size != arch->prpsinfo.size)
        return;
    const struct span bytes = keep(core, note);
    const struct span name = span_slice(bytes, arch->prpsinfo.fname, COMMAND_SIZE);
    target->process.pid = (int32_t)span_uint(bytes, arch->prpsinfo.pid, 4);
    target->process.ppid = (int32_t)span_uint(bytes, arch->prpsinfo.pid + 4U, 4);
    if (name.data && name.data[0])
        target->process.name = arena_string(&target->arena, name.data, name.size);
}

/* Paths are matched to ranges by their order, so one damaged byte can misname many files. The list
 * is then dropped: the sidecar and the dynamic linker have their own. */
static void read_files(struct core *core, struct span bytes)
{
    const size_t word = core->target->arch->word_size;
    struct cursor ranges = cursor_at(bytes, 0);
    const uint64_t count = cursor_uint(&ranges, word), unit = cursor_uint(&ranges, word);
    struct cursor paths = cursor_at(bytes, (2 + 3 * MIN(count, bytes.size)) * word);
    bool sound = true;
    for (uint64_t i = 0; i < count && sound; i++) {
        struct mapping file = {.start = cursor_uint(&ranges, word)};
        file.end = cursor_uint(&ranges, word);
        file.offset = cursor_uint(&ranges, word) * unit;
        file.path = cursor_string(&paths);
        sound = file.path && file.path[0] && file.start < file.end &&
                (file.start | file.end | file.offset) % MIN_PAGE_SIZE == 0;
        if (sound && strlen(file.path) < 2 * (size_t)PATH_MAX)
            VEC_PUSH(&core->files, file);
    }
    if (!sound || cursor_remaining(&paths) >= word) {
        core->files.count = 0;
        core->notes_damaged = true;
    }
}

static void read_extra_registers(struct core *core, const struct note *note)
{
    struct target *target = core->target;
    struct thread *thread = core->thread_is_open ? VEC_LAST(&target->threads) : NULL;
    if (!thread || thread->extra_count == MAX_EXTRA_REGSETS || note->size > MAX_KEPT_REGSET)
        return;
    for (const uint32_t *type = target->arch->extra_regsets; *type; type++)
        if (*type == note->type)
            thread->extra[thread->extra_count++] = (struct regset){note->type, keep(core, note)};
}

static void read_scraps(struct core *core, const struct note *note)
{
    core->scraps = core->scraps ?: scraps_create(core->input);
    core->notes_damaged |=
        !scraps_add_note(core->scraps, (struct range){note->offset, note->offset + note->size});
}

static void read_own_note(struct core *core, const struct note *note)
{
    struct capture_note *capture = &core->target->capture;
    if (note->type == CORE_NOTE_CAPTURE && capture->kind == CAPTURE_FOREIGN)
        core->notes_damaged |= !capture_note_decode(keep(core, note), capture);
    else if (note->type == CORE_NOTE_MAPPINGS && !core->recorded.count)
        core->notes_damaged |= !mappings_note_decode(keep(core, note), &core->recorded);
    else if (note->type == CORE_NOTE_ACTIVITY && !core->target->activity.threads.count)
        core->notes_damaged |= !activity_note_decode(keep(core, note), &core->target->activity);
    else if (note->type == CORE_NOTE_SCRAPS)
        read_scraps(core, note);
}

static void read_note(struct core *core, const struct note *note)
{
    struct target *target = core->target;
    if (strcmp(note->owner, CORE_NOTE_OWNER) == 0)
        read_own_note(core, note);
    else if (strcmp(note->owner, "GDB") == 0)
        core->written_by_gdb = true;
    else if (strcmp(note->owner, "CORE") != 0 && strcmp(note->owner, "LINUX") != 0)
        return;
    else if (note->type == NT_PRSTATUS)
        read_status(core, note);
    else if (note->type == NT_PRPSINFO)
        read_process(core, note);
    else if (note->type == NT_AUXV && note->size <= MAX_AUXV && !target->auxv.data)
        target->auxv = keep(core, note);
    else if (note->type == NT_FILE && !core->files.count)
        read_files(core, keep(core, note));
    else if (note->type == NT_SIGINFO && note->size == sizeof(siginfo_t) &&
             target->threads.count == 1)
        target->siginfo = keep(core, note);
    else
        read_extra_registers(core, note);
}

/* The kernel and gdb put the thread that took the signal first, but name the signal in every
 * thread. What a live capture sees is a signal on its way to a handler, and no crash; it
 * leaves NT_SIGINFO zeroed, which tells it from a capture by `snapcore --crashed`. */
static void settle_signal(const struct core *core)
{
    struct target *target = core->target;
    const enum capture_kind kind = target->capture.kind;
    const bool was_alive =
        (kind == CAPTURE_FULL || kind == CAPTURE_STACKS) && !span_uint(target->siginfo, 0, 4);
    VEC_EACH (thread, &target->threads)
        if (thread != target->threads.items || core->first_thread_lost ||
            thread->signal == SIGSTOP || was_alive)
            thread->signal = 0;
    if (!target->threads.count || !target->threads.items[0].signal)
        target->siginfo = (struct span){NULL, 0};
}

static void mark_sleepers(struct target *target)
{
    struct addrmap asleep = {0}, ran = {0};
    VEC_EACH (tid, &target->capture.left_asleep)
        addrmap_add(&asleep, (uint32_t)*tid, 0);
    VEC_EACH (tid, &target->capture.ran_in_pause)
        addrmap_add(&ran, (uint32_t)*tid, 0);
    VEC_EACH (thread, &target->threads) {
        thread->left_asleep = addrmap_find(&asleep, (uint32_t)thread->tid) != NULL;
        thread->ran_in_pause = addrmap_find(&ran, (uint32_t)thread->tid) != NULL;
    }
    addrmap_free(&asleep);
    addrmap_free(&ran);
}

/* The user and the system time follow the four ids of the NT_PRSTATUS that `general` lies in. */
static uint64_t status_cpu_ns(const struct arch *arch, const struct thread *thread)
{
    const struct span record = {thread->general.data - arch->prstatus.registers,
                                arch->prstatus.size};
    struct cursor times = cursor_at(record, arch->prstatus.pid + 4 * sizeof(int32_t));
    uint64_t microseconds = 0;
    for (int i = 0; i < 2; i++) {
        microseconds += cursor_uint(&times, arch->word_size) * 1000000;
        microseconds += cursor_uint(&times, arch->word_size);
    }
    return microseconds * 1000;
}

/* Other writers of cores leave the times zero. The kernel gives the first thread of a process the
 * sum of all, also of those that have ended, so its own time is unknown. */
static void adopt_kernel_times(struct target *target)
{
    if (target->activity.threads.count || target->capture.kind != CAPTURE_FOREIGN)
        return;
    uint64_t any = 0;
    VEC_EACH (thread, &target->threads) {
        const uint64_t cpu_ns = thread->general.data ? status_cpu_ns(target->arch, thread) : 0;
        any |= cpu_ns;
        if (thread->general.data &&
            (thread->tid != target->process.pid || target->threads.count == 1))
            VEC_PUSH(
                &target->activity.threads,
                (struct thread_activity){.tid = (uint32_t)thread->tid, .total.cpu_ns = cpu_ns});
    }
    if (!any)
        target->activity.threads.count = 0;
    VEC_SORT(&target->activity.threads, compare_u64_items);
}

static void settle_threads(const struct core *core)
{
    struct target *target = core->target;
    settle_signal(core);
    VEC_EACH (tid, &target->capture.unstopped)
        if (target->threads.count < MAX_CORE_THREADS)
            VEC_PUSH(
                &target->threads,
                (struct thread){.tid = *tid, .no_registers = "it did not stop for the capture"});
    mark_sleepers(target);
    VEC_EACH (thread, &target->threads)
        if (!thread->no_registers && !arch_decode_thread(target->arch, thread))
            thread->no_registers = "its registers in the core are damaged";
    if (!target->process.pid && target->threads.count)
        target->process.pid = target->threads.items[0].tid;
    adopt_kernel_times(target);
}

bool core_read_notes(struct core *core, struct error *error)
{
    struct target *target = core->target;
    size_t count = 0;
    uint64_t unread = MIN(input_size(core->input), 4 * GIB); /* Segments could overlap. */
    VEC_EACH (segment, &core->note_segments) {
        const uint64_t end =
            MIN(segment->offset + MIN(segment->file_size, unread), input_size(core->input));
        unread -= end - MIN(segment->offset, end);
        struct note_stream stream = {core->input, segment->offset, end, CORE_NOTE_OWNER, false};
        for (struct note note; note_stream_next(&stream, &note);) {
            if (++count > MAX_NOTES || target->threads.count > MAX_CORE_THREADS)
                return error_set(error, "has more than %d threads or %d notes, which is the limit",
                                 MAX_CORE_THREADS, MAX_NOTES);
            if (note.follows_damage) {
                core->thread_is_open = false;
                core->first_thread_lost |= !target->threads.count;
            }
            read_note(core, &note);
        }
        core->notes_damaged |= stream.damaged;
    }
    settle_threads(core);
    return true;
}
