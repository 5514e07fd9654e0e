#include "capture/crashed/kernel_notes.h"

#include "base/addrmap.h"
#include "base/write.h"
#include "elf/elf_file.h"
#include "elf/note_stream.h"

#include <signal.h>

/* With AMX the kernel writes 12 KiB of notes for each thread. */
#define MAX_HEAD_SIZE GIB
#define MAX_NOTE_SIZE (64 * KIB)

struct notes {
    struct target *target;
    struct input *input;
    thread_list threads;
    struct span auxv, siginfo;
};

/* False if the stream ends before `head` has that size. */
static bool fetch(int stream, int head, uint64_t size)
{
    uint8_t chunk[16 * KIB];
    for (uint64_t have = file_size(head); have < size;) {
        const ssize_t got = read(stream, chunk, MIN(size - have, sizeof chunk));
        if (got <= 0 || !write_all_at(head, (struct span){chunk, (size_t)got}, have))
            return false;
        have += (uint64_t)got;
    }
    return true;
}

/* Empty unless all of it is there. */
static struct span fetch_part(int stream, int head, uint64_t offset, uint8_t *out, size_t size)
{
    const bool found = offset <= MAX_HEAD_SIZE && fetch(stream, head, offset + size) &&
                       file_read_at(head, offset, out, size) == size;
    return (struct span){out, found ? size : 0};
}

/* The kernel's first program header is its one PT_NOTE. */
static bool fetch_notes(int stream, int head, const struct arch *arch, struct range *out)
{
    uint8_t bytes[sizeof(Elf64_Ehdr)];
    struct elf_header header;
    if (!elf_parse_header(fetch_part(stream, head, 0, bytes, sizeof bytes), &header) ||
        header.type != ET_CORE ||
        arch_find(header.machine, header.wide ? ELFCLASS64 : ELFCLASS32) != arch)
        return false;
    AUTO_VEC elf_segment_list first = {0};
    elf_parse_segments(
        fetch_part(stream, head, header.segments_offset, bytes, ELF_SIZE(header.wide, Phdr)),
        header.wide, &first);
    const struct elf_segment *notes = first.items;
    if (!first.count || notes->type != PT_NOTE || notes->offset > MAX_HEAD_SIZE ||
        notes->file_size > MAX_HEAD_SIZE - notes->offset)
        return false;
    *out = (struct range){notes->offset, notes->offset + notes->file_size};
    return fetch(stream, head, out->end);
}

static struct span keep(const struct notes *notes, const struct note *note)
{
    uint8_t *bytes = arena_alloc(&notes->target->arena, note->size);
    return (struct span){bytes, input_read(notes->input, note->offset, bytes, note->size)};
}

static void read_note(struct notes *notes, const struct note *note)
{
    const struct arch *arch = notes->target->arch;
    if (note->size > MAX_NOTE_SIZE)
        return;
    if (note->type == NT_PRSTATUS && note->size == arch->prstatus.size)
        VEC_PUSH(&notes->threads, thread_from_prstatus(arch, keep(notes, note)));
    else if (note->type == NT_AUXV)
        notes->auxv = keep(notes, note);
    else if (note->type == NT_SIGINFO && note->size == sizeof(siginfo_t) && !notes->siginfo.size)
        notes->siginfo = keep(notes, note);
    struct thread *thread = notes->threads.count ? VEC_LAST(&notes->threads) : NULL;
    for (const uint32_t *type = arch->extra_regsets; thread && *type; type++)
        if (*type == note->type && thread->extra_count < MAX_EXTRA_REGSETS)
            thread->extra[thread->extra_count++] = (struct regset){note->type, keep(notes, note)};
}

/* The vector has the addresses that were chosen at random when the program began, and its user.
 * /proc may pad that of a 32-bit process. */
static bool has_same_auxv(const struct notes *notes)
{
    const struct span own = notes->target->auxv;
    return notes->auxv.size && notes->auxv.size <= own.size &&
           memcmp(notes->auxv.data, own.data, notes->auxv.size) == 0;
}

/* Gives each thread what /proc says of it. False if the process has no such thread. */
static bool match_threads(struct notes *notes)
{
    struct addrmap by_tid = {0};
    VEC_EACH (thread, &notes->target->threads)
        memcpy(addrmap_add(&by_tid, (uint32_t)thread->tid, sizeof *thread), thread, sizeof *thread);
    bool matched = notes->threads.count > 0;
    VEC_EACH (thread, &notes->threads) {
        const struct thread *listed = addrmap_find(&by_tid, (uint32_t)thread->tid);
        matched &= listed != NULL;
        if (!listed)
            break;
        struct thread whole = *listed;
        whole.general = thread->general;
        memcpy(whole.extra, thread->extra, sizeof whole.extra);
        whole.extra_count = thread->extra_count;
        whole.signal = thread->signal; /* Every thread names it, and gdb goes by the last. */
        whole.no_registers = NULL;
        if (!arch_decode_thread(notes->target->arch, &whole))
            whole.no_registers = "it runs code of another CPU mode";
        *thread = whole;
    }
    addrmap_free(&by_tid);
    return matched;
}

bool kernel_notes_apply(int stream, int head, struct target *target, struct error *error)
{
    struct range range;
    if (!fetch_notes(stream, head, target->arch, &range))
        return error_set(error,
                         "standard input does not begin with the headers and notes of an %s core; "
                         "--crashed is for the kernel to run, from core_pattern",
                         target->arch->name);
    struct notes notes = {.target = target, .input = input_open(dup(head))};
    struct note_stream reader = {notes.input, range.start, range.end, CORE_NOTE_OWNER, false};
    for (struct note note; note_stream_next(&reader, &note);)
        read_note(&notes, &note);
    input_close(notes.input);
    if (reader.damaged || !has_same_auxv(&notes) || !match_threads(&notes)) {
        VEC_FREE(&notes.threads);
        return error_set(error,
                         "the core on standard input is not that of process %d; its pid was used "
                         "again, or core_pattern does not give it as %%P",
                         target->process.host_pid);
    }
    VEC_FREE(&target->threads);
    target->threads = notes.threads;
    target->siginfo = notes.siginfo;
    return true;
}
