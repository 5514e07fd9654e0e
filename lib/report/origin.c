#include "report/origin.h"

static bool in_any_module(const struct source_frame *frame, const char *const *prefixes)
{
    return frame->kind == FRAME_NATIVE && frame->module &&
           starts_with_any(lbasename(frame->module), prefixes);
}

bool module_is_libc(const char *path)
{
    static const char *const modules[] = {"libc.so",  "libc-2.", "libpthread", "ld-musl-",
                                          "ld-linux", "ld-2.",   "[vdso]",     NULL};
    return path && starts_with_any(lbasename(path), modules);
}

bool frame_in_libc(const struct source_frame *frame)
{
    return frame->kind == FRAME_NATIVE && module_is_libc(frame->module);
}

bool frame_in_jvm(const struct source_frame *frame)
{
    static const char *const modules[] = {"libjvm.so", "libjli.so", NULL};
    return frame->kind == FRAME_STUB || in_any_module(frame, modules) ||
           (frame->kind == FRAME_NATIVE && frame->module &&
            strcmp(lbasename(frame->module), "java") == 0);
}

bool frame_is_glue(const struct source_frame *frame)
{
    static const char *const packages[] = {"java.lang.invoke.", "jdk.internal.reflect.",
                                           "sun.reflect.",      "jdk.proxy",
                                           "com.sun.proxy.",    NULL};
    return frame->kind == FRAME_JAVA && frame->function &&
           (starts_with_any(frame->function, packages) || strstr(frame->function, "$$Lambda") ||
            strchr(frame->function, '/'));
}

bool frame_in_program(const struct source_frame *frame)
{
    static const char *const packages[] = {"java.", "jdk.", "sun.", NULL};
    static const char *const modules[] = {"libjava.so", "libnio.so", "libnet.so",
                                          "libstdc++",  "libgcc_s",  NULL};
    if (frame->kind == FRAME_JAVA)
        return !starts_with_any(frame->function, packages) && !frame_is_glue(frame);
    return frame->module && !frame_in_libc(frame) && !frame_in_jvm(frame) &&
           !in_any_module(frame, modules);
}
