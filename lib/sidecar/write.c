#include "base/hex.h"
#include "base/intern.h"
#include "base/json_value.h"
#include "sidecar/manifest.h"

#include <archive.h>
#include <archive_entry.h>
#include <xxhash.h>

uint64_t sidecar_hash(struct span member)
{
    return XXH3_64bits(member.data, member.size);
}

/* Unlike `value_text`, it keeps bytes that are no UTF-8: a path must still open. */
static json_object *new_text(const char *text)
{
    return text ? json_object_new_string(text) : NULL;
}

static json_object *new_bytes(struct span bytes)
{
    AUTO_FREE char *text = hex_text(bytes);
    return bytes.size ? json_object_new_string(text) : NULL;
}

static void add_process(json_object *object, const struct report_process *process)
{
    value_set(object, "pid", json_object_new_int(process->pid));
    value_set(object, "host_pid", json_object_new_int(process->host_pid));
    value_set(object, "ppid", json_object_new_int(process->ppid));
    value_set(object, "children", json_object_new_int(process->child_count));
    value_set(object, "name", new_text(process->name));
    value_set(object, "arch", new_text(process->arch));
}

static void add_module(json_object *array, const struct sidecar_module *module)
{
    json_object *object = json_object_new_object();
    json_object_array_add(array, object);
    value_set(object, "path", new_text(module->path));
    value_set(object, "start", value_address(module->start));
    value_set(object, "end", value_address(module->end));
    value_set(object, "bias", value_address(module->bias));
    value_set(object, "executable", json_object_new_boolean(module->is_executable));
    value_set(object, "build_id", new_bytes(module->build_id));
    value_set(object, "file_size",
              module->file_size ? json_object_new_uint64(module->file_size) : NULL);
    value_set(object, "file_xxh3", module->file_hash ? value_address(module->file_hash) : NULL);
    value_set(object, "image_xxh3",
              module->image.size ? value_address(sidecar_hash(module->image)) : NULL);
}

static uint32_t add_kernel_stack(json_object *stacks, struct intern *known,
                                 const struct sidecar_thread *thread)
{
    byte_buffer key = {0};
    byte_buffer_append(&key, NULL, 1);
    for (size_t i = 0; i < thread->kernel_frame_count; i++)
        byte_buffer_append(&key, thread->kernel_frames[i], strlen(thread->kernel_frames[i]) + 1);
    const uint32_t number = intern_add(known, key.items, key.count);
    VEC_FREE(&key);
    if (number == json_object_array_length(stacks)) {
        json_object *stack = json_object_new_array();
        json_object_array_add(stacks, stack);
        for (size_t i = 0; i < thread->kernel_frame_count; i++)
            json_object_array_add(stack, new_text(thread->kernel_frames[i]));
    }
    return number;
}

/* By column: an object for each thread would cost the reader ten times as much. */
static void add_threads(json_object *root, const sidecar_thread_list *threads)
{
    json_object *columns = value_set_object(root, "threads");
    json_object *tids = value_set_array(columns, "tid");
    json_object *host_tids = value_set_array(columns, "host_tid");
    json_object *names = value_set_array(columns, "name");
    json_object *numbers = value_set_array(columns, "kernel_stack");
    json_object *stacks = value_set_array(root, "kernel_stacks");
    struct intern known = {0};
    VEC_EACH (thread, threads) {
        json_object_array_add(tids, json_object_new_int(thread->tid));
        json_object_array_add(host_tids, json_object_new_int(thread->host_tid));
        json_object_array_add(names, new_text(thread->name));
        json_object_array_add(numbers,
                              json_object_new_int64(add_kernel_stack(stacks, &known, thread)));
    }
    intern_free(&known);
}

static json_object *new_manifest(const struct sidecar *sidecar)
{
    json_object *root = json_object_new_object();
    value_set(root, "version", json_object_new_int(SIDECAR_VERSION));
    value_set(root, "writer", new_text("corestack " PACKAGE_VERSION));
    value_set(root, "capture_id",
              new_bytes((struct span){sidecar->id.bytes, sizeof sidecar->id.bytes}));
    value_set(root, "captured_at", json_object_new_int64(sidecar->process.captured_at));
    add_process(value_set_object(root, "process"), &sidecar->process);
    if (sidecar->jvm_tables.size || sidecar->jvm_version) {
        json_object *jvm = value_set_object(root, "jvm");
        value_set(jvm, "name", new_text(sidecar->jvm_name));
        value_set(jvm, "version", new_text(sidecar->jvm_version));
        value_set(jvm, "tables_xxh3",
                  sidecar->jvm_tables.size ? value_address(sidecar_hash(sidecar->jvm_tables))
                                           : NULL);
    }
    json_object *modules = value_set_array(root, "modules");
    VEC_EACH (module, &sidecar->modules)
        add_module(modules, module);
    add_threads(root, &sidecar->threads);
    json_object *losses = value_set_array(root, "losses");
    VEC_EACH (loss, &sidecar->losses)
        json_object_array_add(losses, new_text(*loss));
    return root;
}

static la_ssize_t append_output(struct archive *archive, void *out, const void *bytes, size_t size)
{
    (void)archive;
    byte_buffer_append(out, bytes, size);
    return (la_ssize_t)size;
}

static void write_member(struct archive *archive, const struct sidecar *sidecar, const char *name,
                         struct span bytes)
{
    if (!bytes.size)
        return;
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, AE_IFREG | 0600);
    archive_entry_set_size(entry, (la_int64_t)bytes.size);
    archive_entry_set_mtime(entry, MAX(0, MIN(sidecar->process.captured_at, (int64_t)UINT32_MAX)),
                            0);
    archive_write_header(archive, entry);
    archive_write_data(archive, bytes.data, bytes.size);
    archive_entry_free(entry);
}

void sidecar_write(const struct sidecar *sidecar, byte_buffer *out)
{
    struct archive *archive = archive_write_new();
    archive_write_set_format_ustar(archive);
    archive_write_set_bytes_per_block(archive, 0);
    archive_write_open(archive, out, NULL, append_output, NULL);

    json_object *manifest = new_manifest(sidecar);
    const char *text = value_serialize(manifest);
    write_member(archive, sidecar, SIDECAR_MANIFEST,
                 (struct span){(const uint8_t *)text, strlen(text)});
    json_object_put(manifest);

    write_member(archive, sidecar, TABLES_MEMBER, sidecar->jvm_tables);
    for (size_t i = 0; i < sidecar->modules.count; i++) {
        AUTO_FREE char *name = xasprintf(IMAGE_MEMBER_PREFIX "%zu" IMAGE_MEMBER_SUFFIX, i);
        write_member(archive, sidecar, name, sidecar->modules.items[i].image);
    }
    archive_write_free(archive);
}
