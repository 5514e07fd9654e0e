#include "native/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <signal.h>

enum { MAX_NAME = 4096, MAX_NANOSECONDS = 200 * 1000 * 1000 };

struct demangling {
    char text[MAX_NAME];
    size_t length;
    bool timed_out;
    jmp_buf stop;
};

/* A short name can expand without end, and the demangler has no other way to be stopped. */
static void append_piece(const char *piece, size_t length, void *context)
{
    struct demangling *demangling = context;
    if (length > sizeof demangling->text - demangling->length)
        longjmp(demangling->stop, 1);
    memcpy(demangling->text + demangling->length, piece, length);
    demangling->length += length;
}

static bool demangle(const char *name, struct demangling *out)
{
    out->length = 0;
    /* Rust's older scheme is also valid C++. */
    if (rust_demangle_callback(name, DMGL_PARAMS | DMGL_ANSI, append_piece, out))
        return true;
    out->length = 0;
    return cplus_demangle_v3_callback(name, DMGL_PARAMS | DMGL_ANSI, append_piece, out);
}

/* With a timer, if there is one, running only while the demangler does. */
static bool demangle_or_stop(const char *name, const timer_t *timer, struct demangling *out)
{
    if (setjmp(out->stop))
        return false;
    if (timer)
        timer_settime(*timer, 0, &(struct itimerspec){.it_value.tv_nsec = MAX_NANOSECONDS}, NULL);
    const bool done = demangle(name, out);
    if (timer)
        timer_settime(*timer, 0, &(struct itimerspec){0}, NULL);
    return done;
}

/* The demanglers hold no lock and, but for a moment over a Unicode name, no memory. */
static void on_timeout(int signal, siginfo_t *details, void *context)
{
    (void)signal, (void)context;
    if (details->si_code != SI_TIMER)
        return;
    struct demangling *demangling = details->si_value.sival_ptr;
    demangling->timed_out = true;
    longjmp(demangling->stop, 1);
}

static bool demangle_in_time(const char *name, struct demangling *out)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = SIGVTALRM,
                             .sigev_value.sival_ptr = out,
                             ._sigev_un._tid = gettid()};
    struct sigaction before;
    timer_t timer;
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) != 0)
        return false;
    sigaction(SIGVTALRM,
              &(struct sigaction){.sa_sigaction = on_timeout, .sa_flags = SA_SIGINFO | SA_NODEFER},
              &before);
    const bool done = demangle_or_stop(name, &timer, out);
    timer_delete(timer);
    sigaction(SIGVTALRM, &before, NULL);
    return done;
}

/* It can also work without end and print nothing: on Rust's newer scheme, and while it searches a
 * C++ name for a parameter pack. */
static bool may_take_long(const char *name)
{
    return starts_with(name, "_R") ||
           (starts_with(name, "_") &&
            (strstr(name, "Dp") || strstr(name, "sp") || strstr(name, "sZ")));
}

static const char *cut_copy(struct arena *arena, const char *name, size_t length)
{
    return length > MAX_NAME ? arena_printf(arena, "%.*s…", MAX_NAME, name)
                             : arena_string(arena, name, length);
}

const char *copy_name(struct arena *arena, const char *name)
{
    return cut_copy(arena, name, strnlen(name, MAX_NAME + 1));
}

const char *demangle_name(struct demangler *demangler, struct arena *arena, const char *name)
{
    const size_t length = strnlen(name, MAX_NAME + 1);
    const char *version = memchr(name, '@', length);
    const char *bare = cut_copy(arena, name, version ? (size_t)(version - name) : length);
    struct demangling demangling;
    demangling.timed_out = demangler->has_timed_out;
    const bool done = may_take_long(bare)
                          ? !demangling.timed_out && demangle_in_time(bare, &demangling)
                          : demangle_or_stop(bare, NULL, &demangling);
    demangler->has_timed_out = demangling.timed_out;
    return done ? arena_string(arena, demangling.text, demangling.length) : bare;
}
