/* A core's PT_NOTE, as the kernel's fs/binfmt_elf.c writes it, and then our own notes. */
#include "capture/write/corefile.h"
#include "format/activity_note.h"
#include "proc/xsave.h"

#include <elf.h>

enum { NOTE_XSAVE_LAYOUT = 0x205 }; /* Newer than some headers. */
enum { SIGINFO_SIZE = 128, FNAME_SIZE = 16, PSARGS_SIZE = 80, MAX_RECORD_SIZE = 512 };

static void put_padded(byte_buffer *out, const void *bytes, size_t size)
{
    byte_buffer_append(out, bytes, size);
    byte_buffer_append(out, NULL, align_up(size, 4) - size);
}

static void put_note(byte_buffer *out, const char *owner, uint32_t type, const void *bytes,
                     size_t size)
{
    put_uint(out, strlen(owner) + 1, 4);
    put_uint(out, size, 4);
    put_uint(out, type, 4);
    put_padded(out, owner, strlen(owner) + 1);
    put_padded(out, bytes, size);
}

/* Frees the contents. */
static void put_built_note(byte_buffer *out, const char *owner, uint32_t type,
                           byte_buffer *contents)
{
    put_note(out, owner, type, contents->items, contents->count);
    VEC_FREE(contents);
}

/* Both kinds of record have pid, ppid, pgrp and sid in a row. */
static void set_ids(uint8_t *place, int32_t id, const struct core_description *description)
{
    const struct proc_facts *facts = description->facts;
    int32_t ids[] = {id, description->target->process.ppid, 0, 0};
    if (description->with_private_data) {
        ids[2] = facts->inner_group;
        ids[3] = facts->inner_session;
    }
    memcpy(place, ids, sizeof ids);
}

static void put_prstatus(byte_buffer *out, const struct core_description *description,
                         const struct thread *thread)
{
    const struct arch *arch = description->target->arch;
    uint8_t record[MAX_RECORD_SIZE] = {0};
    memcpy(record, &thread->signal, 4); /* pr_info.si_signo */
    memcpy(record + arch->prstatus.cursig, &thread->signal, 2);
    memcpy(record + arch->prstatus.sighold, &thread->blocked_signals, 4);
    set_ids(record + arch->prstatus.pid, thread->tid, description);
    memcpy(record + arch->prstatus.registers, thread->general.data,
           MIN(thread->general.size, arch->prstatus.registers_size));
    /* pr_fpvalid */
    record[arch->prstatus.registers + arch->prstatus.registers_size] =
        description->with_private_data;
    put_note(out, "CORE", NT_PRSTATUS, record, arch->prstatus.size);
}

static void put_prpsinfo(byte_buffer *out, const struct core_description *description)
{
    const struct target *target = description->target;
    const struct proc_facts *facts = description->facts;
    const __typeof__(target->arch->prpsinfo) *layout = &target->arch->prpsinfo;
    const char *name = target->process.name ? target->process.name : "";
    uint8_t record[MAX_RECORD_SIZE] = {0, 'R'};
    set_ids(record + layout->pid, target->process.pid, description);
    memcpy(record + layout->fname, name, strnlen(name, FNAME_SIZE - 1));
    struct span arguments = {(const uint8_t *)name, strlen(name)};
    if (description->with_private_data) {
        memcpy(record + layout->uid, &facts->uid, layout->uid_width);
        memcpy(record + layout->uid + layout->uid_width, &facts->gid, layout->uid_width);
        arguments = facts->command_line;
    }
    for (size_t i = 0; i < MIN(arguments.size, PSARGS_SIZE - 1); i++)
        record[layout->psargs + i] = arguments.data[i] ?: ' ';
    put_note(out, "CORE", NT_PRPSINFO, record, layout->size);
}

static bool is_listed(const struct core_description *description, const struct mapping *mapping)
{
    return names_file(mapping->path) && (description->with_private_data ||
                                         mapping->start == description->target->named_mapping ||
                                         target_module_at(description->target, mapping->start));
}

static void put_files(byte_buffer *out, const struct core_description *description)
{
    const struct target *target = description->target;
    const size_t word = target->arch->word_size;
    byte_buffer contents = {0};
    size_t count = 0;
    VEC_EACH (mapping, &target->mappings)
        count += is_listed(description, mapping);
    put_uint(&contents, count, word);
    put_uint(&contents, target->page_size, word);
    VEC_EACH (mapping, &target->mappings) {
        if (!is_listed(description, mapping))
            continue;
        put_uint(&contents, mapping->start, word);
        put_uint(&contents, mapping->end, word);
        put_uint(&contents, mapping->offset / target->page_size, word);
    }
    VEC_EACH (mapping, &target->mappings)
        if (is_listed(description, mapping))
            byte_buffer_append(&contents, mapping->path, strlen(mapping->path) + 1);
    put_built_note(out, "CORE", NT_FILE, &contents);
}

/* In a siginfo_t, three ints and the fault's address or the sender's ids are no secret. Next is the
 * value that `sigqueue` sent. */
static void put_siginfo(byte_buffer *out, const struct core_description *description)
{
    enum { HEAD_SIZE = 12, SENDER_SIZE = 8 };
    const struct target *target = description->target;
    const size_t size = description->with_private_data
                            ? SIGINFO_SIZE
                            : align_up(HEAD_SIZE, target->arch->word_size) + SENDER_SIZE;
    uint8_t record[SIGINFO_SIZE] = {0};
    if (target->siginfo.size)
        memcpy(record, target->siginfo.data, MIN(target->siginfo.size, size));
    put_note(out, "CORE", NT_SIGINFO, record, sizeof record);
}

static void put_process(byte_buffer *out, const struct core_description *description)
{
    const struct target *target = description->target;
    put_prpsinfo(out, description);
    put_siginfo(out, description);
    put_note(out, "CORE", NT_AUXV, target->auxv.data, target->auxv.size);
    put_files(out, description);
}

static void put_regsets(byte_buffer *out, const struct core_description *description,
                        const struct thread *thread)
{
    for (size_t i = 0; i < thread->extra_count; i++) {
        const struct regset *set = &thread->extra[i];
        if (description->with_private_data || !regset_is_vector(set->type))
            put_note(out, set->type == NT_FPREGSET ? "CORE" : "LINUX", set->type, set->bytes.data,
                     set->bytes.size);
    }
}

static void put_xsave_layout(byte_buffer *out, const struct thread *thread)
{
    const struct span state = thread_regset(thread, NT_X86_XSTATE);
    if (!state.size)
        return;
    struct xsave_component components[MAX_XSAVE_COMPONENTS];
    const size_t count = xsave_components(span_uint(state, XSAVE_SOFTWARE_BYTES_AT, 8), components);
    put_note(out, "LINUX", NOTE_XSAVE_LAYOUT, components, count * sizeof *components);
}

static void put_own(byte_buffer *out, const struct core_description *description)
{
    struct capture_note capture = description->target->capture;
    capture.unstopped = capture.left_asleep = capture.ran_in_pause = (tid_list){0};
    VEC_EACH (thread, &description->target->threads) {
        if (thread->no_registers)
            VEC_PUSH(&capture.unstopped, thread->tid);
        else if (thread->left_asleep)
            VEC_PUSH(&capture.left_asleep, thread->tid);
        if (thread->ran_in_pause)
            VEC_PUSH(&capture.ran_in_pause, thread->tid);
    }
    byte_buffer contents = {0};
    capture_note_encode(&capture, &contents);
    VEC_FREE(&capture.unstopped);
    VEC_FREE(&capture.left_asleep);
    VEC_FREE(&capture.ran_in_pause);
    put_built_note(out, CORE_NOTE_OWNER, CORE_NOTE_CAPTURE, &contents);
    mappings_note_encode(&description->target->mappings, &contents);
    put_built_note(out, CORE_NOTE_OWNER, CORE_NOTE_MAPPINGS, &contents);
    if (description->target->activity.threads.count) {
        activity_note_encode(&description->target->activity, capture.kind != CAPTURE_PACK,
                             &contents);
        put_built_note(out, CORE_NOTE_OWNER, CORE_NOTE_ACTIVITY, &contents);
    }
}

void corefile_notes(const struct core_description *description, byte_buffer *out)
{
    const struct thread *first = NULL;
    VEC_EACH (thread, &description->target->threads) {
        if (thread->no_registers)
            continue;
        put_prstatus(out, description, thread);
        if (!first) { /* This is the kernel's order. */
            first = thread;
            put_process(out, description);
        }
        put_regsets(out, description, thread);
    }
    if (!first)
        put_process(out, description);
    else if (description->with_private_data)
        put_xsave_layout(out, first);
    put_own(out, description);
}

bool corefile_scraps_note(const range_set *scraps, const struct memory *memory, byte_buffer *out)
{
    byte_buffer contents = {0};
    const bool whole = scraps_encode(scraps, memory, &contents);
    put_built_note(out, CORE_NOTE_OWNER, CORE_NOTE_SCRAPS, &contents);
    return whole;
}

uint64_t corefile_scraps_note_size(const range_set *scraps)
{
    return sizeof(Elf32_Nhdr) + align_up(sizeof CORE_NOTE_OWNER, 4) +
           align_up(scraps_encoded_size(scraps), 4);
}
