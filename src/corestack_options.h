/* corestack's command line. */
#pragma once

#include "native/native.h"
#include "render/render.h"

struct options {
    string_list cores;
    VEC(int32_t) pids;
    bool all;
    const char *pack;
    bool format_given, frames_given;
    struct render_options render;
    struct target_options files;
    struct native_options native;
};

/* Exits with status 64 on a usage error, and with 0 after --help or --version. */
void options_parse(struct options *options, int argc, char **argv);
void options_free(struct options *options);
