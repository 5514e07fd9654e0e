/* Keeps a key wherever a thread can: in every general and vector register, in saved registers, all
 * over its stack, and behind a futex as Rust's Mutex does. For x86-64 and i386.
 *
 * Usage: keys KEY-FILE. As a JNI library it serves corpus/java/Keys.java. */
#include <fcntl.h>
#include <jni.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

enum { KEY_SIZE = 256, STACK_SIZE = 64 * 1024 };
enum manner { RUN, REST, CRASH };

static unsigned char key[KEY_SIZE];
static sem_t settled;
static volatile int rounds;

#ifdef __x86_64__
#define LOAD_REGISTERS                                                                             \
    ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n movups \\n*16(%%rax), %%xmm\\n\n .endr\n"      \
    ".set at, 0\n .irp r,rbx,rcx,rdx,rsi,rdi,rbp,r8,r9,r10,r11,r12,r13,r14,r15,rax\n"              \
    "mov at(%%rax), %%\\r\n .set at, at + 8\n .endr\n"
#define PAUSE "mov $34, %%eax\n syscall\n"
#define SAVED "rbx", "r12", "r13", "r14", "r15"
#else
#define LOAD_REGISTERS                                                                             \
    ".irp n,0,1,2,3,4,5,6,7\n movups \\n*16(%%eax), %%xmm\\n\n .endr\n"                            \
    ".set at, 0\n .irp r,ebx,ecx,edx,esi,edi,ebp,eax\n"                                            \
    "mov at(%%eax), %%\\r\n .set at, at + 4\n .endr\n"
#define PAUSE "mov $29, %%eax\n int $0x80\n"
#define SAVED "ebx", "esi", "edi"
#endif

static void copy_key(volatile unsigned char *to, size_t size)
{
    for (size_t i = 0; i < size; i++)
        to[i] = key[i % KEY_SIZE];
}

/* It never returns. Without unwind tables, nothing but a search of the stack finds its caller. */
KEEP static void fill_registers(enum manner manner)
{
    if (manner == RUN)
        __asm__ volatile(LOAD_REGISTERS "1: pause\n jmp 1b" : : "a"(key) : SAVED);
    else if (manner == REST)
        __asm__ volatile(LOAD_REGISTERS "1:" PAUSE "jmp 1b" : : "a"(key) : SAVED);
    else
        __asm__ volatile(LOAD_REGISTERS "1: movl $0, 8\n jmp 1b" : : "a"(key) : SAVED);
}

/* What it keeps across the call, its callee saves on the stack. */
KEEP static void hold(enum manner manner)
{
    volatile unsigned char local[8 * KEY_SIZE];
    copy_key(local, sizeof local);
    const volatile long *words = (const volatile long *)local;
    const long a = words[0], b = words[1], c = words[2], d = words[3], e = words[4];
    sem_post(&settled);
    fill_registers(manner);
    __asm__ volatile("" : : "r"(a), "r"(b), "r"(c), "r"(d), "r"(e));
}

static void *holding(void *manner)
{
    hold((enum manner)(intptr_t)manner);
    return NULL;
}

static void rest(int signal)
{
    hold(REST);
    rounds += signal;
}

/* The key lies above its stack too. */
static void *on_coroutine(void *unused)
{
    static unsigned char block[2 * STACK_SIZE];
    static ucontext_t context;
    copy_key(block + STACK_SIZE, STACK_SIZE);
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = block, .ss_size = STACK_SIZE};
    makecontext(&context, (void (*)(void))rest, 1, 0);
    setcontext(&context);
    return unused;
}

static void *locking(void *unused)
{
    static _Alignas(16) struct {
        unsigned char before[16];
        uint32_t futex;
        unsigned char guarded[64];
    } mutex = {.futex = 2};
    copy_key(mutex.before, sizeof mutex.before);
    copy_key(mutex.guarded, sizeof mutex.guarded);
    sem_post(&settled);
    while (mutex.futex)
        syscall(SYS_futex, &mutex.futex, FUTEX_WAIT_BITSET_PRIVATE, 2, NULL, NULL, ~0);
    return unused;
}

static void start(void *(*body)(void *), enum manner manner)
{
    pthread_t thread;
    pthread_create(&thread, NULL, body, (void *)(intptr_t)manner);
    sem_wait(&settled);
}

JNIEXPORT void JNICALL Java_Keys_hold(JNIEnv *env, jclass class, jbyteArray bytes, jint manner)
{
    (void)class;
    (*env)->GetByteArrayRegion(env, bytes, 0, KEY_SIZE, (jbyte *)key);
    hold((enum manner)manner);
}

int main(int argc, char **argv)
{
    if (argc < 2 || read(open(argv[1], O_RDONLY), key, sizeof key) != sizeof key)
        return 1;
    sem_init(&settled, 0, 0);
    signal(SIGSEGV, rest);
    start(holding, RUN);
    start(holding, REST);
    start(on_coroutine, REST);
    start(locking, REST);
    start(holding, CRASH);
    sem_wait(&settled); /* Its handler has begun. */
    puts("ready");
    fflush(stdout);
    for (;;)
        pause();
}
