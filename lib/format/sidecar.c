#include "format/sidecar.h"

#include "base/intern.h"
#include "base/text.h"
#include "io/json_value.h"
#include "io/tar.h"
#include "io/ustar.h"

/* A distribution's library may have been built with no vector instructions. */
#define XXH_INLINE_ALL
#include <xxhash.h>

/* Raised only by a change that an older reader would misread. New keys and members are none. */
enum { SIDECAR_VERSION = 1 };

#define TABLES_MEMBER "jvm-tables.txt"
#define FOOTPRINT_MEMBER "footprint.txt"
/* Numbered by the module's place in the manifest. */
#define IMAGE_MEMBER_PREFIX "modules/"
#define IMAGE_MEMBER_SUFFIX ".elf"
#define MAX_MANIFEST_SIZE (32 * MIB)

enum {
    MAX_MEMBERS = 1 << 16,
    MAX_CONTAINERS = 1 << 17, /* Objects and arrays: json-c spends most of a KiB on each. */
    MAX_VALUES = 1 << 21,
    /* Any number of threads can share these, so they are kept near the kernel's own limits. */
    MAX_KERNEL_FRAMES = 64,
    MAX_KERNEL_STACK_TEXT = 4096,
    MAX_THREAD_NAME = 64,
    MAX_LOSSES = 100,
    MAX_TEXT = 8192,
};

struct kernel_stack {
    const char **frames;
    size_t count;
};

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

static void add_process(json_object *object, const struct process_identity *process)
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
    if (sidecar->footprint.size)
        value_set(root, "footprint_xxh3", value_address(sidecar_hash(sidecar->footprint)));
    json_object *modules = value_set_array(root, "modules");
    VEC_EACH (module, &sidecar->modules)
        add_module(modules, module);
    add_threads(root, &sidecar->threads);
    json_object *losses = value_set_array(root, "losses");
    VEC_EACH (loss, &sidecar->losses)
        json_object_array_add(losses, new_text(*loss));
    return root;
}

void sidecar_write(const struct sidecar *sidecar, byte_buffer *out)
{
    json_object *manifest = new_manifest(sidecar);
    const char *text = value_serialize(manifest);
    struct arena names = {0};
    AUTO_VEC VEC(struct content) members = {0};
    VEC_PUSH(&members,
             (struct content){SIDECAR_MANIFEST, .bytes = {(const uint8_t *)text, strlen(text)}});
    if (sidecar->jvm_tables.size)
        VEC_PUSH(&members, (struct content){TABLES_MEMBER, .bytes = sidecar->jvm_tables});
    if (sidecar->footprint.size)
        VEC_PUSH(&members, (struct content){FOOTPRINT_MEMBER, .bytes = sidecar->footprint});
    for (size_t i = 0; i < sidecar->modules.count; i++)
        if (sidecar->modules.items[i].image.size)
            VEC_PUSH(&members,
                     (struct content){
                         arena_printf(&names, IMAGE_MEMBER_PREFIX "%zu" IMAGE_MEMBER_SUFFIX, i),
                         .bytes = sidecar->modules.items[i].image});
    output_ustar(out, members.items, members.count, sidecar->process.captured_at);
    arena_free(&names);
    json_object_put(manifest);
}

static json_object *get(json_object *object, const char *key)
{
    return json_object_object_get(object, key);
}

static size_t length_of(json_object *array)
{
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

static json_object *item(json_object *array, size_t index)
{
    return index < length_of(array) ? json_object_array_get_idx(array, index) : NULL;
}

static const char *string_of(json_object *value)
{
    return json_object_is_type(value, json_type_string) &&
                   json_object_get_string_len(value) <= MAX_TEXT
               ? json_object_get_string(value)
               : NULL;
}

static const char *copy_text(struct arena *arena, json_object *value)
{
    return arena_strdup(arena, string_of(value));
}

static uint64_t hex_of(json_object *value)
{
    const char *text = string_of(value);
    return text ? strtoull(text, NULL, 16) : 0;
}

static struct span copy_bytes(struct arena *arena, json_object *value)
{
    const char *text = string_of(value);
    const size_t size = text ? strlen(text) / 2 : 0;
    uint8_t *bytes = size ? arena_alloc(arena, size) : NULL;
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)strtoul((char[]){text[2 * i], text[2 * i + 1], '\0'}, NULL, 16);
    return (struct span){bytes, size};
}

static void read_process(json_object *root, struct arena *arena, struct process_identity *out)
{
    json_object *process = get(root, "process"), *children = get(process, "children");
    *out =
        (struct process_identity){.pid = json_object_get_int(get(process, "pid")),
                                  .host_pid = json_object_get_int(get(process, "host_pid")),
                                  .ppid = json_object_get_int(get(process, "ppid")),
                                  .child_count = children ? json_object_get_int(children) : -1,
                                  .name = copy_text(arena, get(process, "name")),
                                  .arch = copy_text(arena, get(process, "arch")),
                                  .captured_at = json_object_get_int64(get(root, "captured_at"))};
}

static struct sidecar_module read_module(json_object *object, struct arena *arena)
{
    const char *path = copy_text(arena, get(object, "path"));
    return (struct sidecar_module){.path = path ? path : "",
                                   .start = hex_of(get(object, "start")),
                                   .end = hex_of(get(object, "end")),
                                   .bias = hex_of(get(object, "bias")),
                                   .is_executable =
                                       json_object_get_boolean(get(object, "executable")),
                                   .build_id = copy_bytes(arena, get(object, "build_id")),
                                   .file_size = json_object_get_uint64(get(object, "file_size")),
                                   .file_hash = hex_of(get(object, "file_xxh3")),
                                   .image_hash = hex_of(get(object, "image_xxh3"))};
}

static struct kernel_stack read_kernel_stack(json_object *array, struct arena *arena)
{
    const size_t count = MIN(length_of(array), MAX_KERNEL_FRAMES);
    struct kernel_stack stack = {arena_alloc(arena, count * sizeof *stack.frames), 0};
    for (size_t i = 0, total = 0; i < count; i++) {
        const char *name = string_of(item(array, i));
        if (!name || (total += strlen(name)) > MAX_KERNEL_STACK_TEXT)
            break;
        stack.frames[stack.count++] = arena_strdup(arena, name);
    }
    return stack;
}

static void read_threads(json_object *root, struct arena *arena, sidecar_thread_list *out)
{
    json_object *arrays = get(root, "kernel_stacks"), *columns = get(root, "threads");
    const size_t stack_count = length_of(arrays);
    /* The last stays empty, for threads that name none. */
    AUTO_FREE struct kernel_stack *stacks = xcalloc(stack_count + 1, sizeof *stacks);
    for (size_t i = 0; i < stack_count; i++)
        stacks[i] = read_kernel_stack(item(arrays, i), arena);
    json_object *tids = get(columns, "tid"), *host_tids = get(columns, "host_tid");
    json_object *names = get(columns, "name"), *numbers = get(columns, "kernel_stack");
    for (size_t i = 0; i < length_of(tids); i++) {
        json_object *number = item(numbers, i);
        const struct kernel_stack *stack =
            &stacks[number ? MIN(json_object_get_uint64(number), stack_count) : stack_count];
        const char *name = string_of(item(names, i));
        if (name && strlen(name) > MAX_THREAD_NAME)
            name = NULL;
        VEC_PUSH(out, (struct sidecar_thread){.tid = json_object_get_int(item(tids, i)),
                                              .host_tid = json_object_get_int(item(host_tids, i)),
                                              .name = arena_strdup(arena, name),
                                              .kernel_frames = stack->frames,
                                              .kernel_frame_count = stack->count});
    }
}

static bool is_within_limits(struct span text)
{
    if (text.size > MAX_MANIFEST_SIZE)
        return false;
    size_t containers = 0, values = 0;
    for (size_t i = 0; i < text.size; i++) {
        containers += text.data[i] == '{' || text.data[i] == '[';
        values += text.data[i] == ',';
    }
    return containers <= MAX_CONTAINERS && values <= MAX_VALUES;
}

static json_object *parse_manifest(struct span text)
{
    if (!text.size)
        return NULL;
    json_tokener *tokener = json_tokener_new();
    json_object *root = json_tokener_parse_ex(tokener, (const char *)text.data, (int)text.size);
    json_tokener_free(tokener);
    return root;
}

static bool read_manifest(json_object *root, struct arena *arena, struct sidecar *out,
                          struct error *error)
{
    const int version = json_object_get_int(get(root, "version"));
    if (version > SIDECAR_VERSION)
        return error_set(error, "it has format version %d, which needs a newer corestack", version);
    const struct span id = copy_bytes(arena, get(root, "capture_id"));
    if (version < 1 || id.size != sizeof out->id.bytes)
        return error_set(error, "it is damaged or cut short");
    memcpy(out->id.bytes, id.data, id.size);
    read_process(root, arena, &out->process);
    out->jvm_name = copy_text(arena, get(get(root, "jvm"), "name"));
    out->jvm_version = copy_text(arena, get(get(root, "jvm"), "version"));
    json_object *modules = get(root, "modules");
    for (size_t i = 0; i < length_of(modules); i++)
        VEC_PUSH(&out->modules, read_module(item(modules, i), arena));
    read_threads(root, arena, &out->threads);
    json_object *losses = get(root, "losses");
    for (size_t i = 0; i < MIN(length_of(losses), MAX_LOSSES); i++)
        if (string_of(item(losses, i)))
            VEC_PUSH(&out->losses, copy_text(arena, item(losses, i)));
    return true;
}

static void read_members(struct span rest, struct sidecar *out)
{
    struct ustar_member member;
    for (size_t i = 0; i < MAX_MEMBERS && ustar_next(&rest, &member); i++) {
        const char *name = member.name;
        const struct span bytes = member.bytes;
        if (strcmp(name, TABLES_MEMBER) == 0)
            out->jvm_tables = bytes;
        if (strcmp(name, FOOTPRINT_MEMBER) == 0)
            out->footprint = bytes;
        if (!starts_with(name, IMAGE_MEMBER_PREFIX))
            continue;
        char *suffix;
        const unsigned long index = strtoul(name + strlen(IMAGE_MEMBER_PREFIX), &suffix, 10);
        if (index < out->modules.count && strcmp(suffix, IMAGE_MEMBER_SUFFIX) == 0)
            out->modules.items[index].image = bytes;
    }
}

static void check_member(uint64_t hash, struct span *member, struct sidecar *out)
{
    if (!hash || hash != sidecar_hash(*member)) {
        out->damaged |= hash != 0;
        *member = (struct span){NULL, 0};
    }
}

static void check_members(json_object *root, struct sidecar *out)
{
    check_member(hex_of(get(get(root, "jvm"), "tables_xxh3")), &out->jvm_tables, out);
    check_member(hex_of(get(root, "footprint_xxh3")), &out->footprint, out);
    VEC_EACH (module, &out->modules)
        out->damaged |= module->image_hash && !module->image.size;
}

bool sidecar_read(struct span bytes, struct arena *arena, struct sidecar *out, struct error *error)
{
    *out = (struct sidecar){0};
    if (!sidecar_recognize(bytes))
        return error_set(error, "it is not a sidecar");
    struct ustar_member manifest;
    const struct span text =
        ustar_next(&bytes, &manifest) ? manifest.bytes : (struct span){NULL, 0};
    const bool modest =
        is_within_limits(text) ||
        error_set(error, "its manifest is past the limit of %" PRIu64 " MiB or %d values",
                  MAX_MANIFEST_SIZE / MIB, MAX_VALUES);
    json_object *root = modest ? parse_manifest(text) : NULL;
    const bool usable = modest && read_manifest(root, arena, out, error);
    if (usable) {
        read_members(bytes, out);
        check_members(root, out);
    }
    json_object_put(root);
    return usable;
}

bool sidecar_recognize(struct span start)
{
    return start.size >= sizeof SIDECAR_MANIFEST &&
           memcmp(start.data, SIDECAR_MANIFEST, sizeof SIDECAR_MANIFEST) == 0;
}

void sidecar_free(struct sidecar *sidecar)
{
    VEC_FREE(&sidecar->threads);
    VEC_FREE(&sidecar->modules);
    VEC_FREE(&sidecar->losses);
}
