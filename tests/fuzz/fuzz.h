/* Shared by the libFuzzer targets. */
#pragma once

#include "capture/write/make_sidecar.h"
#include "core/core_file.h"
#include "crash/crash.h"
#include "info/info.h"
#include "native/native.h"
#include "render/info/info_render.h"
#include "render/render.h"
#include "stacks/stacks.h"

#include <stdio.h>
#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A file with the bytes, which the caller closes. */
static inline int fuzz_file(const uint8_t *data, size_t size)
{
    const int fd = memfd_create("input", 0);
    if (fd < 0 || pwrite(fd, data, size, 0) != (ssize_t)size)
        abort();
    return fd;
}

/* The input as a core or an archive of one; NULL if it is refused. */
static inline struct target *fuzz_open_core(const uint8_t *data, size_t size)
{
    AUTO_CLOSE const int fd = fuzz_file(data, size);
    struct error error;
    return dup2(fd, STDIN_FILENO) < 0 ? NULL : target_open_core("-", NULL, &error);
}

enum { STYLE_SURVEY = FORMAT_HTML + 1, STYLE_COUNT };

/* Walks the target as corestack does, for the format that `style` picks, or else as snapcore does.
 */
static inline void fuzz_report(const struct target *target, const struct vm_tables *tables,
                               uint64_t style, bool lines)
{
    struct report report = {0};
    if (style % STYLE_COUNT == STYLE_SURVEY) {
        stacks_analyse(target, tables, NULL, &report);
    } else {
        struct unwinder *unwinder = native_open(target, &(struct native_options){.lines = lines});
        const bool all = style / STYLE_COUNT % 2; /* As with --values and --full. */
        if (all)
            stacks_analyse_with_values(target, tables, unwinder, &(struct view_filter){0}, &report);
        else
            stacks_analyse(target, tables, unwinder, &report);
        if (all)
            crash_read_events(target, tables, &report);
        const struct render_options options = {
            .format = (enum format)(style % STYLE_COUNT), .full = all, .values = all};
        FILE *nowhere = fopen("/dev/null", "w");
        struct renderer *renderer = render_open(nowhere, &options);
        render_report(renderer, &report);
        render_close(renderer);
        fclose(nowhere);
        native_close(unwinder);
    }
    report_free(&report);
}

/* Runs `corestack info --values --full`, in the format that `style` picks. */
static inline void fuzz_info(const struct target *target, const struct vm_tables *tables,
                             uint64_t style)
{
    static const enum format FORMATS[] = {FORMAT_TEXT, FORMAT_JSON, FORMAT_HTML};
    const enum format format = FORMATS[style % ARRAY_SIZE(FORMATS)];
    struct info_report report = {0};
    struct error error;
    if (info_analyse_core(target, tables, true, &report, &error)) {
        FILE *nowhere = fopen("/dev/null", "w");
        struct writer out = document_open(nowhere, format, false);
        info_render(&out, format, &report, true);
        document_close(&out);
        fclose(nowhere);
    }
    info_report_free(&report);
}

/* Uses everything that lib/process offers, then closes the target. */
static inline void fuzz_use_target(struct target *target)
{
    if (!target)
        return;
    struct byte_set stacks = {0};
    VEC_EACH (thread, &target->threads) {
        const uint64_t sp = thread->registers.values[target->arch->sp];
        byte_set_add(&stacks, MIN(sp, INT64_MAX), 1024);
        memory_word_or_zero(&target->memory, thread->registers.pc);
    }
    byte_set_sort(&stacks);
    VEC_EACH (module, &target->modules) {
        uint64_t address;
        target_find_symbol(target, module, "relay", &address);
        module_image(target, module, IMAGE_MEMORY);
    }
    byte_buffer sidecar = {0};
    sidecar_of_target(target, NULL, &stacks, &sidecar);
    VEC_FREE(&sidecar);
    byte_set_free(&stacks);
    target_close(target);
}
