#include "sidecar/manifest.h"

#include <archive.h>
#include <archive_entry.h>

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

static void read_process(json_object *root, struct arena *arena, struct report_process *out)
{
    json_object *process = get(root, "process"), *children = get(process, "children");
    *out = (struct report_process){.pid = json_object_get_int(get(process, "pid")),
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

/* The next member's name, and its bytes in place, which are empty unless they are whole. */
static const char *next_member(struct archive *archive, struct span file, struct span *bytes)
{
    struct archive_entry *entry;
    if (archive_read_next_header(archive, &entry) != ARCHIVE_OK)
        return NULL;
    *bytes = span_slice(file, (uint64_t)archive_filter_bytes(archive, 0),
                        (uint64_t)archive_entry_size(entry));
    return archive_entry_pathname(entry);
}

static void read_members(struct archive *archive, struct span file, struct sidecar *out)
{
    struct span bytes;
    const char *name;
    for (size_t i = 0; i < MAX_MEMBERS && (name = next_member(archive, file, &bytes)); i++) {
        if (strcmp(name, TABLES_MEMBER) == 0)
            out->jvm_tables = bytes;
        if (!starts_with(name, IMAGE_MEMBER_PREFIX))
            continue;
        char *suffix;
        const unsigned long index = strtoul(name + strlen(IMAGE_MEMBER_PREFIX), &suffix, 10);
        if (index < out->modules.count && strcmp(suffix, IMAGE_MEMBER_SUFFIX) == 0)
            out->modules.items[index].image = bytes;
    }
}

static void check_members(json_object *root, struct sidecar *out)
{
    const uint64_t hash = hex_of(get(get(root, "jvm"), "tables_xxh3"));
    if (!hash || hash != sidecar_hash(out->jvm_tables)) {
        out->damaged |= hash != 0;
        out->jvm_tables = (struct span){NULL, 0};
    }
    VEC_EACH (module, &out->modules)
        out->damaged |= module->image_hash && !module->image.size;
}

bool sidecar_read(struct span bytes, struct arena *arena, struct sidecar *out, struct error *error)
{
    *out = (struct sidecar){0};
    if (!sidecar_recognize(bytes))
        return error_set(error, "it is not a sidecar");
    struct archive *archive = archive_read_new();
    archive_read_support_format_tar(archive);
    struct span text = {NULL, 0};
    if (archive_read_open_memory(archive, bytes.data, bytes.size) == ARCHIVE_OK)
        next_member(archive, bytes, &text);
    const bool modest =
        is_within_limits(text) ||
        error_set(error, "its manifest is past the limit of %" PRIu64 " MiB or %d values",
                  MAX_MANIFEST_SIZE / MIB, MAX_VALUES);
    json_object *root = modest ? parse_manifest(text) : NULL;
    const bool usable = modest && read_manifest(root, arena, out, error);
    if (usable) {
        read_members(archive, bytes, out);
        check_members(root, out);
    }
    json_object_put(root);
    archive_read_free(archive);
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
