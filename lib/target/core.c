/* From a path to a target. */
#include "target/core.h"
#include "target/module_state.h"

#include <fcntl.h>

enum { DEFAULT_PAGE_SIZE = 4096, MAX_PAGE_SIZE = 65536 };

static void forget_headers(struct core *core)
{
    VEC_FREE(&core->note_segments);
    VEC_FREE(&core->loads);
    VEC_FREE(&core->recorded);
    VEC_FREE(&core->files);
}

static void close_core(void *source)
{
    struct core *core = source;
    forget_headers(core);
    VEC_FREE(&core->segments);
    file_unmap(core->sidecar);
    input_close(core->input);
    free(core);
}

static size_t read_memory(void *source, uint64_t address, void *out, size_t size)
{
    const struct core *core = source;
    size_t done = core_read_dumped(source, address, out, size);
    for (size_t got = 1; done < size && got; done += got) {
        uint8_t *rest = (uint8_t *)out + done;
        got = modules_read_constant(core->target, address + done, rest, size - done);
        got += core_read_dumped(source, address + done + got, rest + got, size - done - got);
    }
    return done;
}

static uint64_t page_size_of(const struct target *target)
{
    const uint64_t size = target_auxv(target, AT_PAGESZ);
    return size >= DEFAULT_PAGE_SIZE && size <= MAX_PAGE_SIZE && powerof2(size) ? size
                                                                                : DEFAULT_PAGE_SIZE;
}

static bool read_core(struct core *core, struct error *error)
{
    struct target *target = core->target;
    uint8_t bytes[sizeof(Elf64_Ehdr)];
    const struct span start = {bytes, input_read(core->input, 0, bytes, sizeof bytes)};
    struct elf_header header;
    if (!elf_parse_header(start, &header) || header.type != ET_CORE)
        return error_set(error, "is not a core");
    target->arch = arch_find(header.machine, header.wide ? ELFCLASS64 : ELFCLASS32);
    if (!target->arch)
        return error_set(error, "is of another CPU");
    if (!core_read_segments(core, &header, error) || !core_read_notes(core, error))
        return false;
    target->memory = (struct memory){read_memory, core, target->arch->word_size};
    target->page_size = page_size_of(target);
    target->process.arch = target->arch->name;
    target->process.child_count = -1;
    target->process.captured_at = target->capture.captured_at;
    core_settle_segments(core);
    core_build_mappings(core);
    return true;
}

struct target *target_open_core(const char *path, const struct target_options *options,
                                struct error *error)
{
    struct target *target = xcalloc(1, sizeof *target);
    struct core *core = xcalloc(1, sizeof *core);
    core->target = target;
    target->source = core;
    target->close_source = close_core;
    core->input = input_open(open(path, O_RDONLY));
    if (!read_core(core, error)) {
        error_set(error, "%s %s", path, error->text);
        target_close(target);
        return NULL;
    }
    struct module_sources sources = {.memory = {core_read_dumped, core, target->arch->word_size}};
    if (options)
        sources.options = *options;
    modules_discover(target, &sources);
    core_infer_permissions(core);
    forget_headers(core);
    return target;
}
