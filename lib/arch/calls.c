#include "arch/calls.h"

#include "arch/abi.h"

#include <errno.h>
#include <linux/net.h>
#include <poll.h>

enum { NONE = -1, ERESTARTNOHAND = 514, RECEIVE_ALL = 0x100 /* MSG_WAITALL */ };

enum call_kind {
    CALL_RESTARTS,
    CALL_TRANSFERS,
    CALL_WRITES,
    CALL_READS,
    CALL_RECEIVES,     /* Its `argument` has flags. */
    CALL_CONNECTS,     /* It fails with EINTR only if its socket has a timeout. */
    CALL_WAITS,        /* It never has a timeout. */
    CALL_WAITS_MS,     /* Its `argument` is a timeout, or negative. */
    CALL_WAITS_UNTIL,  /* Its `argument` points to a timeout, or is NULL. */
    CALL_COLLECTS,     /* It may have a timeout, and may have collected some events. */
    CALL_MULTIPLEXES,  /* i386's socketcall: the first argument names the call. */
    CALL_SYSTEM_V_IPC, /* i386's ipc, likewise. */
};

/* The numbers are from the kernel's syscall_64.tbl, asm-generic/unistd.h and syscall_32.tbl. */
static const struct known_call {
    const char *name;
    int16_t numbers[3]; /* By `enum arch_id`: x86-64, aarch64, i386. */
    enum call_kind kind;
    uint8_t argument;
} CALLS[] = {
    {"futex", {202, 98, 240}, CALL_RESTARTS, 0},
    {"futex", {NONE, NONE, 422}, CALL_RESTARTS, 0},
    {"restart_syscall", {219, 128, 0}, CALL_RESTARTS, 0},
    {"poll", {7, NONE, 168}, CALL_RESTARTS, 0},
    {"ppoll", {271, 73, 309}, CALL_RESTARTS, 0},
    {"select", {23, NONE, 142}, CALL_RESTARTS, 0},
    {"pselect6", {270, 72, 308}, CALL_RESTARTS, 0},
    {"nanosleep", {35, 101, 162}, CALL_RESTARTS, 0},
    {"clock_nanosleep", {230, 115, 267}, CALL_RESTARTS, 0},
    {"clock_nanosleep", {NONE, NONE, 407}, CALL_RESTARTS, 0},
    {"pause", {34, NONE, 29}, CALL_RESTARTS, 0},
    {"rt_sigsuspend", {130, 133, 179}, CALL_RESTARTS, 0},
    {"wait4", {61, 260, 114}, CALL_RESTARTS, 0},
    {"waitid", {247, 95, 284}, CALL_RESTARTS, 0},
    {"flock", {73, 32, 143}, CALL_RESTARTS, 0},
    {"fcntl", {72, 25, 221}, CALL_RESTARTS, 0},
    {"openat", {257, 56, 295}, CALL_RESTARTS, 0},
    {"write", {1, 64, 4}, CALL_WRITES, 0},
    {"writev", {20, 66, 146}, CALL_WRITES, 0},
    {"pwritev2", {328, 287, 379}, CALL_WRITES, 0},
    {"read", {0, 63, 3}, CALL_READS, 0},
    {"readv", {19, 65, 145}, CALL_READS, 0},
    {"preadv2", {327, 286, 378}, CALL_READS, 0},
    {"sendto", {44, 206, 369}, CALL_TRANSFERS, 0},
    {"sendmsg", {46, 211, 370}, CALL_TRANSFERS, 0},
    {"sendmmsg", {307, 269, 345}, CALL_TRANSFERS, 0},
    {"recvmmsg", {299, 243, 337}, CALL_TRANSFERS, 0},
    {"recvmmsg", {NONE, NONE, 417}, CALL_TRANSFERS, 0},
    {"sendfile", {40, 71, 187}, CALL_TRANSFERS, 0},
    {"sendfile64", {NONE, NONE, 239}, CALL_TRANSFERS, 0},
    {"splice", {275, 76, 313}, CALL_TRANSFERS, 0},
    {"copy_file_range", {326, 285, 377}, CALL_TRANSFERS, 0},
    {"recvfrom", {45, 207, 371}, CALL_RECEIVES, 3},
    {"recvmsg", {47, 212, 372}, CALL_RECEIVES, 2},
    {"accept", {43, 202, NONE}, CALL_CONNECTS, 0},
    {"accept4", {288, 242, 364}, CALL_CONNECTS, 0},
    {"connect", {42, 203, 362}, CALL_CONNECTS, 0},
    {"epoll_wait", {232, NONE, 256}, CALL_WAITS_MS, 3},
    {"epoll_pwait", {281, 22, 319}, CALL_WAITS_MS, 3},
    {"epoll_pwait2", {441, 441, 441}, CALL_WAITS_UNTIL, 3},
    {"rt_sigtimedwait", {128, 137, 177}, CALL_WAITS_UNTIL, 2},
    {"rt_sigtimedwait", {NONE, NONE, 421}, CALL_WAITS_UNTIL, 2},
    {"semop", {65, 193, NONE}, CALL_WAITS, 0},
    {"semtimedop", {220, 192, 420}, CALL_WAITS_UNTIL, 3},
    {"io_getevents", {208, 4, 247}, CALL_WAITS_UNTIL, 4},
    {"io_pgetevents", {333, 292, 385}, CALL_COLLECTS, 0},
    {"io_pgetevents", {NONE, NONE, 416}, CALL_COLLECTS, 0},
    {"io_uring_enter", {426, 426, 426}, CALL_COLLECTS, 0},
    {"socketcall", {NONE, NONE, 102}, CALL_MULTIPLEXES, 0},
    {"ipc", {NONE, NONE, 117}, CALL_SYSTEM_V_IPC, 0},
};

static const struct known_call *find_call(const struct arch *arch, int64_t number)
{
    for (size_t i = 0; number >= 0 && i < ARRAY_SIZE(CALLS); i++)
        if (CALLS[i].numbers[arch->id] == number)
            return &CALLS[i];
    return NULL;
}

const char *arch_call_name(const struct arch *arch, int64_t number)
{
    const struct known_call *known = find_call(arch, number);
    return known ? known->name : NULL;
}

static enum stop_effect effect_on_receive(uint64_t flags)
{
    return flags & RECEIVE_ALL ? STOP_CUTS_TRANSFER : STOP_UNNOTICED;
}

static enum stop_effect effect_on_wait(bool timed)
{
    return timed ? STOP_FAILS_TIMED_WAIT : STOP_FAILS_WAIT;
}

static enum stop_effect effect_on_socketcall(const struct memory *memory, const uint64_t *arguments)
{
    switch (arguments[0]) {
    case SYS_SEND:
    case SYS_SENDTO:
    case SYS_SENDMSG:
    case SYS_SENDMMSG:
    case SYS_RECVMMSG:
        return STOP_CUTS_TRANSFER;
    case SYS_RECV:
    case SYS_RECVFROM:
        return effect_on_receive(memory_uint_or_zero(memory, arguments[1] + 12, 4));
    case SYS_RECVMSG:
        return effect_on_receive(memory_uint_or_zero(memory, arguments[1] + 8, 4));
    default:
        return STOP_UNNOTICED;
    }
}

enum stop_effect arch_stop_effect(const struct arch *arch, const struct memory *memory,
                                  const struct blocked_call *call)
{
    enum { IPC_SEMOP = 1, IPC_SEMTIMEDOP = 4 };
    const struct known_call *known = find_call(arch, call->number);
    const uint64_t argument = known ? call->arguments[known->argument] : 0;
    switch (known ? known->kind : CALL_RESTARTS) {
    case CALL_TRANSFERS:
        return STOP_CUTS_TRANSFER;
    case CALL_WRITES:
        return STOP_CUTS_WRITE;
    case CALL_READS:
        return STOP_CUTS_READ;
    case CALL_RECEIVES:
        return effect_on_receive(argument);
    case CALL_WAITS:
        return STOP_FAILS_WAIT;
    case CALL_WAITS_MS:
        return effect_on_wait((int32_t)argument >= 0);
    case CALL_WAITS_UNTIL:
        return effect_on_wait(argument != 0);
    case CALL_COLLECTS:
        return STOP_FAILS_TIMED_WAIT;
    case CALL_MULTIPLEXES:
        return effect_on_socketcall(memory, call->arguments);
    case CALL_SYSTEM_V_IPC:
        if (argument == IPC_SEMOP || argument == IPC_SEMTIMEDOP)
            return effect_on_wait(argument == IPC_SEMTIMEDOP && call->arguments[5]);
        return STOP_UNNOTICED;
    default:
        return STOP_UNNOTICED;
    }
}

static void set_word(const struct arch *arch, uint8_t *general, size_t slot, uint64_t value)
{
    memcpy(general + slot * arch->word_size, &value, arch->word_size);
}

void arch_set_sleeper(const struct arch *arch, const struct blocked_call *call, uint64_t fp,
                      uint64_t thread_pointer, struct arena *arena, struct thread *thread)
{
    const struct register_layout *layout = &arch->abi->prstatus;
    const struct call_convention *calls = &arch->abi->calls;
    uint8_t *general = arena_alloc(arena, arch->prstatus.registers_size);
    set_word(arch, general, layout->pc, call->pc);
    set_word(arch, general, layout->slots[arch->sp], call->sp);
    set_word(arch, general, layout->slots[arch->fp], fp);
    set_word(arch, general, calls->number_slot, (uint64_t)call->number);
    /* This is what the result register holds for as long as a call runs. */
    if (calls->has_result_slot)
        set_word(arch, general, calls->result_slot, (uint64_t)-ENOSYS);
    for (size_t i = 0; i < CALL_ARGUMENTS; i++)
        set_word(arch, general, layout->slots[calls->arguments[i]], call->arguments[i]);
    for (size_t i = 0; i < ARRAY_SIZE(calls->fixed) && calls->fixed[i].slot; i++)
        set_word(arch, general, calls->fixed[i].slot, calls->fixed[i].value);
    thread->general = (struct span){general, arch->prstatus.registers_size};
    thread->extra_count = 0;
    if (thread_pointer)
        arch->abi->encode_thread_pointer(thread, general, thread_pointer, arena);
    thread->no_registers = NULL;
    thread->left_asleep = true;
    arch_decode_thread(arch, thread);
}

bool arch_is_in_call(const struct arch *arch, const struct thread *thread,
                     const struct blocked_call *call)
{
    enum { SVC_SIZE = 4 };
    const struct registers *registers = &thread->registers;
    /* aarch64 moves the pc back to a call that it will repeat before it reports the stop. */
    const bool same_pc = registers->pc == call->pc ||
                         (arch->id == ARCH_AARCH64 && registers->pc == call->pc - SVC_SIZE);
    if (thread->no_registers || !same_pc || registers->values[arch->sp] != call->sp)
        return false;
    /* The first argument may have given way to the result. */
    for (size_t i = 1; call->number >= 0 && i < CALL_ARGUMENTS; i++)
        if (registers->values[arch->abi->calls.arguments[i]] != call->arguments[i])
            return false;
    return true;
}

bool arch_can_restart_calls(const struct arch *arch)
{
    return arch->abi->calls.has_result_slot;
}

static int64_t signed_word(const struct arch *arch, const struct thread *thread, size_t slot)
{
    const size_t word = arch->word_size;
    return sign_extend(span_uint(thread->general, slot * word, word), word);
}

bool arch_restart_call(const struct arch *arch, struct arena *arena, struct thread *thread)
{
    const struct call_convention *calls = &arch->abi->calls;
    if (!arch_can_restart_calls(arch) || thread->no_registers ||
        signed_word(arch, thread, calls->result_slot) != -EINTR)
        return false;
    /* Those of the other kind have been interrupted by a signal; close must never be repeated. */
    const struct known_call *known = find_call(arch, signed_word(arch, thread, calls->number_slot));
    if (!known || known->kind == CALL_RESTARTS)
        return false;
    uint8_t *general = arena_copy(arena, thread->general.data, thread->general.size);
    set_word(arch, general, calls->result_slot, (uint64_t)-ERESTARTNOHAND);
    thread->general.data = general;
    return arch_decode_thread(arch, thread);
}

/* Entry points are named like __x64_sys_futex, ksys_write and __ia32_sys_futex_time32. One that
 * ends in a tail call leaves only a function like do_writev. */
static bool is_entry_point(const char *function, const char *call)
{
    const char *prefix = strstr(function, "sys_");
    const char *name = prefix                         ? prefix + strlen("sys_")
                       : starts_with(function, "do_") ? function + strlen("do_")
                                                      : "";
    if (!starts_with(name, call))
        return false;
    const char *rest = name + strlen(call);
    return !*rest || *rest == '.' || starts_with(rest, "_time") || strcmp(rest, "64") == 0;
}

bool arch_kernel_frames_fit(const struct arch *arch, const struct thread *thread)
{
    struct system_call call;
    if (thread->no_registers || !arch->abi->interrupted_call(thread, &call))
        return false;
    const char *name = arch_call_name(arch, (int64_t)call.number);
    for (size_t i = 0; name && i < thread->kernel_frame_count; i++)
        if (is_entry_point(thread->kernel_frames[i], name))
            return true;
    return false;
}

static enum socket_action action_of_poll(const struct memory *memory, uint64_t address, int32_t *fd)
{
    struct pollfd entry; /* It is the same on every CPU. */
    if (!memory_read(memory, address, &entry, sizeof entry))
        return SOCKET_UNUSED;
    *fd = entry.fd;
    return entry.events & POLLOUT  ? SOCKET_WRITE
           : entry.events & POLLIN ? SOCKET_READ
                                   : SOCKET_UNUSED;
}

static enum socket_action action_of_socketcall(uint64_t call)
{
    if (call == SYS_SEND || call == SYS_SENDTO || call == SYS_SENDMSG)
        return SOCKET_WRITE;
    if (call == SYS_RECV || call == SYS_RECVFROM || call == SYS_RECVMSG)
        return SOCKET_READ;
    return call == SYS_CONNECT ? SOCKET_CONNECT : SOCKET_UNUSED;
}

enum socket_action arch_awaited_descriptor(const struct arch *arch, const struct memory *memory,
                                           const struct thread *thread, int32_t *fd)
{
    static const char *const POLLS[] = {"poll", "ppoll", "restart_syscall", NULL};
    static const char *const READS[] = {"read", "recv", NULL};
    static const char *const WRITES[] = {"write", "send", NULL};
    struct system_call call;
    const struct known_call *known =
        !thread->no_registers && arch->abi->interrupted_call(thread, &call)
            ? find_call(arch, (int64_t)call.number)
            : NULL;
    if (!known || !arch_in_system_call(arch, memory, thread))
        return SOCKET_UNUSED;
    /* Of the calls that go on as restart_syscall, only poll can have a second argument of 1. */
    if (starts_with_any(known->name, POLLS))
        return call.second == 1 ? action_of_poll(memory, call.first, fd) : SOCKET_UNUSED;
    if (known->kind == CALL_MULTIPLEXES) {
        *fd = (int32_t)memory_uint_or_zero(memory, call.second, 4);
        return action_of_socketcall(call.first);
    }
    *fd = (int32_t)call.first;
    return starts_with_any(known->name, READS)    ? SOCKET_READ
           : starts_with_any(known->name, WRITES) ? SOCKET_WRITE
           : strcmp(known->name, "connect") == 0  ? SOCKET_CONNECT
                                                  : SOCKET_UNUSED;
}
