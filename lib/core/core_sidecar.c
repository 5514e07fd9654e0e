/* Picks the sidecar that belongs to a core, and takes over what it says. */
#include "arch/calls.h"
#include "base/addrmap.h"
#include "base/text.h"
#include "core/core_state.h"
#include "format/sidecar.h"
#include "process/module_state.h"

#include <dirent.h>

enum {
    MAX_PARSED = 32,  /* Of the others, only those that start with the core's id are looked at. */
    ID_WITHIN = 1024, /* Bytes from the start of a sidecar as we write it. */

};

static const char *const COMPRESSED_SUFFIXES[] = {"", ".zst", ".gz", ".xz", ".lz4", ".bz2"};

/* A thread whose note is damaged or cut off still has its Java frames. */
static void adopt_threads(struct target *target, const struct sidecar *sidecar)
{
    struct addrmap index_of = {0};
    for (size_t i = 0; i < target->threads.count; i++)
        *(size_t *)addrmap_add(&index_of, (uint32_t)target->threads.items[i].tid, sizeof i) = i;
    VEC_EACH (known, &sidecar->threads) {
        const size_t *index = addrmap_find(&index_of, (uint32_t)known->tid);
        if (!index && target->threads.count >= MAX_CORE_THREADS)
            continue;
        if (!index)
            VEC_PUSH(&target->threads,
                     (struct thread){.tid = known->tid,
                                     .no_registers = "its registers are missing from the core"});
        struct thread *thread = index ? &target->threads.items[*index] : VEC_LAST(&target->threads);
        thread->host_tid = known->host_tid;
        thread->name = known->name;
        thread->kernel_frames = known->kernel_frames;
        thread->kernel_frame_count = known->kernel_frame_count;
        if (!target->capture.lists_sleepers && !arch_kernel_frames_fit(target->arch, thread))
            thread->kernel_frame_count = 0;
    }
    addrmap_free(&index_of);
}

static void adopt_module(struct target *target, const struct sidecar_module *known)
{
    const struct mapping *first = mappings_find(&target->mappings, known->start);
    const bool has_path = first && first->path;
    const bool other_path = has_path && !starts_with(first->path, known->path);
    struct module module = {
        .path = known->path,
        .start = known->start,
        .end = known->end,
        .bias = known->bias,
        .build_id = span_slice(known->build_id, 0, MIN(known->build_id.size, MAX_BUILD_ID)),
        .is_executable = known->is_executable,
        .state = module_store_add(target->module_store)};
    if (first)
        module.state->mapping = *first;
    module.state->from_sidecar = true;
    module.state->deleted = has_path && !other_path && first->path[strlen(known->path)];
    module.state->file_size = known->file_size;
    module.state->file_hash = known->file_hash;
    module.state->image_hash = known->image_hash;
    module.state->images[IMAGE_SIDECAR].bytes = known->image;
    if (module_read_headers(target, &module))
        module_read_build_id(target, &module);
    /* The sidecar is written outside the pause, and a library may have been unloaded between. But
     * if the build id in memory is the same, it is the core's list of files that is damaged. */
    if (other_path && !module.state->notes.end)
        return;
    if (module.build_id.size == known->build_id.size &&
        (!module.build_id.size ||
         memcmp(module.build_id.data, known->build_id.data, module.build_id.size) == 0))
        VEC_PUSH(&target->modules, module);
}

static void adopt(struct core *core, const struct sidecar *sidecar, const char *label)
{
    struct target *target = core->target;
    target->process.host_pid = sidecar->process.host_pid;
    target->process.child_count = sidecar->process.child_count;
    target->jvm_tables = sidecar->jvm_tables;
    target->footprint = sidecar->footprint;
    adopt_threads(target, sidecar);
    for (size_t i = 0; i < MIN(sidecar->modules.count, MAX_MODULES); i++)
        adopt_module(target, &sidecar->modules.items[i]);
    modules_settle(target);
    target->diagnostics.incomplete |= sidecar->losses.count > 0;
    VEC_EACH (loss, &sidecar->losses)
        diagnostics_warn(&target->diagnostics, "%s", *loss);
    if (sidecar->damaged)
        diagnostics_warn(&target->diagnostics,
                         "the sidecar (%s) is cut short or damaged; only its whole parts were used",
                         label);
    diagnostics_note(&target->diagnostics, "sidecar",
                     arena_printf(&target->arena, "used %s", label), NULL);
}

struct choice {
    struct core *core;
    size_t tried, parsed;
    const char *refusal; /* Of the first that was set aside. */
};

static bool is_worth_parsing(const struct choice *choice, struct span bytes)
{
    const struct capture_id *id = &choice->core->target->capture.id;
    AUTO_FREE char *text = hex_text((struct span){id->bytes, sizeof id->bytes});
    const bool has_id =
        bytes.size && memmem(bytes.data, MIN(bytes.size, ID_WITHIN), text, strlen(text));
    return choice->parsed < (has_id ? 2 * MAX_PARSED : MAX_PARSED);
}

/* A core whose capture note is damaged has no id. A sidecar with its pid, and with modules at the
 * same addresses, is still of that process, though perhaps of another moment: so this keeps only
 * the modules and the JVM's tables. */
static bool salvage(const struct core *core, struct sidecar *sidecar)
{
    const struct target *target = core->target;
    if (!core->notes_damaged || !sidecar->modules.count ||
        sidecar->process.pid != target->process.pid)
        return false;
    VEC_EACH (module, &sidecar->modules) {
        const struct mapping *first = mappings_find(&target->mappings, module->start);
        if (!first || first->start != module->start)
            return false;
    }
    sidecar->threads.count = sidecar->losses.count = 0;
    sidecar->footprint = (struct span){NULL, 0};
    sidecar->process.child_count = -1;
    return true;
}

/* Tries those that were found since the last call. */
static bool try_new_sidecars(struct choice *choice)
{
    struct target *target = choice->core->target;
    while (choice->tried < choice->core->sidecars.count) {
        const struct sidecar_file *file = &choice->core->sidecars.items[choice->tried++];
        if (!is_worth_parsing(choice, file->bytes))
            continue;
        choice->parsed++;
        struct sidecar sidecar;
        struct error why;
        const bool fits =
            sidecar_read(file->bytes, &target->arena, &sidecar, &why) &&
            ((target->capture.kind == CAPTURE_FOREIGN
                  ? salvage(choice->core, &sidecar)
                  : memcmp(&sidecar.id, &target->capture.id, sizeof sidecar.id) == 0) ||
             error_set(&why, "it belongs to another capture"));
        if (fits)
            adopt(choice->core, &sidecar, file->label);
        else if (!choice->refusal)
            choice->refusal = arena_printf(&target->arena, "the sidecar (%s) was set aside: %s",
                                           file->label, why.text);
        sidecar_free(&sidecar);
        if (fits)
            return true;
    }
    return false;
}

static size_t plain_length(const char *path)
{
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && i < ARRAY_SIZE(COMPRESSED_SUFFIXES); i++)
        if (strcmp(dot, COMPRESSED_SUFFIXES[i]) == 0)
            return (size_t)(dot - path);
    return strlen(path);
}

static bool try_beside(struct choice *choice, const char *core_path)
{
    for (size_t i = 0; i < ARRAY_SIZE(COMPRESSED_SUFFIXES); i++) {
        AUTO_FREE char *path = xasprintf("%.*s" SIDECAR_SUFFIX "%s", (int)plain_length(core_path),
                                         core_path, COMPRESSED_SUFFIXES[i]);
        core_open_sidecar(choice->core, path);
        if (try_new_sidecars(choice))
            return true;
    }
    return false;
}

/* If the core was renamed, its id finds the sidecar among the others in the folder. */
static bool try_folder(struct choice *choice, const char *name)
{
    struct core *core = choice->core;
    DIR *folder = opendir(name);
    if (!folder)
        return false;
    const char *refusal = choice->refusal;
    bool found = false;
    const struct dirent *entry;
    for (size_t i = 0; !found && i < MAX_FOLDER_ENTRIES && choice->tried < MAX_SIDECARS &&
                       (entry = readdir(folder));
         i++) {
        const size_t length = plain_length(entry->d_name), suffix = strlen(SIDECAR_SUFFIX);
        if (length < suffix || !starts_with(entry->d_name + length - suffix, SIDECAR_SUFFIX))
            continue;
        AUTO_FREE char *path = xasprintf("%s/%s", name, entry->d_name);
        core_open_sidecar(core, path);
        found = try_new_sidecars(choice);
    }
    closedir(folder);
    choice->refusal = refusal;
    return found;
}

static bool try_elsewhere(struct choice *choice, const char *path)
{
    const char *folder = choice->core->folder;
    AUTO_FREE char *linked = folder ? realpath(path, NULL) : NULL;
    return try_folder(choice, folder ? folder : ".") || (linked && try_beside(choice, linked));
}

void core_use_sidecar(struct core *core, const char *path)
{
    struct target *target = core->target;
    const bool ours = target->capture.kind != CAPTURE_FOREIGN;
    struct choice choice = {.core = core};
    if (try_new_sidecars(&choice) || (core->folder && try_beside(&choice, path)) ||
        (ours && try_elsewhere(&choice, path)))
        return;
    const char *remedy = ours ? "put the " SIDECAR_SUFFIX
                                " file that snapcore wrote beside the core"
                              : "capture with snapcore, whose sidecar opens anywhere";
    const char *text = choice.refusal ? choice.refusal
                       : ours         ? "the core's sidecar was not found"
                                      : "none, since snapcore did not write this core";
    if (choice.refusal || (ours && target->capture.kind != CAPTURE_FULL))
        diagnostics_warn(&target->diagnostics, "%s", text);
    diagnostics_note(&target->diagnostics, "sidecar", text, remedy);
}
