// The native ways to end for Crashing.java.
#include <cassert>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <jni.h>
#include <stdexcept>
#include <sys/mman.h>
#include <unistd.h>
#include <vector>

// Not inlined or merged, and no call in it is a tail call.
#define SITE extern "C" __attribute__((noipa, optimize("no-optimize-sibling-calls"))) void

static volatile int zero, sink;
static const std::vector<int> table(2);

struct Tagged {
    virtual ~Tagged() = default;
    long tag = 0;
};

struct ParseError : Tagged, std::runtime_error {
    using std::runtime_error::runtime_error;
};

// The secret is in a register when it faults.
SITE store(long secret)
{
    *(volatile long *)(16L + zero) = secret;
}
SITE divide()
{
    sink = sink / zero;
}
SITE trap()
{
    __builtin_trap();
}
SITE check()
{
    assert(zero == 1);
}
SITE read_header()
{
    sink = table.at(9 + zero);
}
SITE read_footer()
{
    sink = table.at(10 + zero);
}
SITE parse()
{
    throw ParseError("line 7:\nno \033[2Jcolon");
}
SITE give_up(int)
{
    abort();
}

SITE free_twice()
{
    void *volatile block = malloc(24);
    free(block);
    free(block); // NOLINT(clang-analyzer-unix.Malloc)
}

SITE read_truncated()
{
    const int fd = open("ledger.bin", O_RDWR | O_CREAT, 0600);
    sink = ((volatile char *)mmap(nullptr, 1 << 20, PROT_READ, MAP_SHARED, fd, 0))[70000];
}

static void hold(int, siginfo_t *, void *)
{
    dprintf(STDOUT_FILENO, "ready %d\n", gettid());
    raise(SIGSTOP);
}

// With HOLD set, the process stops at its SIGABRT until it is continued, as if for a core handler.
extern "C" JNIEXPORT jint JNI_OnLoad(JavaVM *, void *)
{
    struct sigaction action = {};
    action.sa_sigaction = hold;
    action.sa_flags = SA_SIGINFO | SA_RESETHAND;
    if (getenv("HOLD"))
        sigaction(SIGABRT, &action, nullptr);
    return JNI_VERSION_1_8;
}

extern "C" JNIEXPORT void Java_Crashing_fail(JNIEnv *env, jclass, jstring name, jlong secret)
{
    const char *how = env->GetStringUTFChars(name, nullptr);
    const struct {
        const char *name;
        void (*end)();
    } endings[] = {{"divide", divide},      {"trap", trap},          {"assert", check},
                   {"header", read_header}, {"footer", read_footer}, {"parse", parse},
                   {"free", free_twice},    {"bus", read_truncated}};
    for (const auto &ending : endings)
        if (strcmp(how, ending.name) == 0)
            ending.end();
    if (strcmp(how, "handler") == 0) {
        signal(SIGSEGV, give_up);
        return;
    }
    if (strcmp(how, "pending") == 0)
        env->ThrowNew(env->FindClass("java/io/IOException"), "the disk is on fire");
    store(secret);
    sink = 0;
}
