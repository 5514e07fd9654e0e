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

bool frame_reports_jvm_error(const struct source_frame *frame)
{
    static const char *const functions[] = {"VMError::report_and_die",
                                            "report_vm_",
                                            "report_fatal",
                                            "report_should_not_",
                                            "report_unimplemented",
                                            "report_java_out_of_memory",
                                            NULL};
    return frame->kind == FRAME_NATIVE && frame->function &&
           starts_with_any(frame->function, functions);
}

/* The C++ runtime is often linked into a library, so its functions go by name too. */
bool frame_passes_failure_on(const struct source_frame *frame)
{
    static const char *const modules[] = {"libstdc++", "libgcc_s", "libc++", "libunwind", NULL};
    static const char *const functions[] = {"__cxa_",
                                            "__cxxabiv1::",
                                            "__gnu_cxx::",
                                            "__gxx_personality",
                                            "_Unwind_",
                                            "std::",
                                            "__clang_call_terminate",
                                            "core::panicking::",
                                            "__rust",
                                            "rust_panic",
                                            "rust_begin_unwind",
                                            "os::abort",
                                            "os::die",
                                            "jni_FatalError",
                                            "ReportJNIFatalError",
                                            "NativeReportJNIFatalError",
                                            "__stack_chk_fail",
                                            NULL};
    return frame_in_libc(frame) || in_any_module(frame, modules) ||
           (frame->kind == FRAME_NATIVE && frame->function &&
            starts_with_any(frame->function, functions));
}

bool thread_is_in_library_call(const struct report_thread *thread, const char *const *parts,
                               size_t limit)
{
    for (size_t i = 0, seen = 0; i < thread->frame_count && seen < limit; i++) {
        const struct source_frame *frame = &thread->frames[i];
        if (frame->kind != FRAME_JAVA || !frame->function)
            continue;
        seen++;
        for (const char *const *part = parts; *part; part++)
            if (strstr(frame->function, *part))
                return true;
        if (frame_in_program(frame))
            break;
    }
    return false;
}
