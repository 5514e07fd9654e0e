/* The C half of corpus/java/Borders.java. Each function does work after its call, so that none is
 * a tail call and every one has a frame. */
#include <jni.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

static volatile int counter;
static int *volatile wild_pointer = (int *)0x10;
static void (*volatile no_function)(void);

static KEPT void rest(void)
{
    puts("ready");
    fflush(stdout);
    while (counter >= 0)
        pause();
}

static KEPT void on_signal(int number)
{
    rest(); /* NOLINT(bugprone-signal-handler): raised by this thread, outside stdio. */
    counter += number;
}

static KEPT void rest_in_handler(void)
{
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    counter++;
}

static KEPT void store_wildly(void)
{
    *wild_pointer = 1;
}

static KEPT void call_nothing(void)
{
    no_function();
    counter++;
}

static KEPT void recurse(const volatile char *outer)
{
    volatile char padding[256];
    padding[0] = *outer;
    if (counter >= 0)
        recurse(padding);
    counter += padding[0];
}

JNIEXPORT void JNICALL Java_Borders_finish(JNIEnv *env, jclass class, jstring text)
{
    const char *ending = (*env)->GetStringUTFChars(env, text, NULL);
    if (strcmp(ending, "handler") == 0)
        rest_in_handler();
    else if (strcmp(ending, "segv") == 0)
        store_wildly();
    else if (strcmp(ending, "null") == 0)
        call_nothing();
    else if (strcmp(ending, "overflow") == 0)
        recurse(ending);
    else
        rest();
    counter += class != NULL;
}

JNIEXPORT jobject JNICALL Java_Borders_wildBuffer(JNIEnv *env, jclass class)
{
    (void)class;
    return (*env)->NewDirectByteBuffer(env, wild_pointer, 8);
}

static KEPT void call_java(JNIEnv *env, jclass class, jstring ending)
{
    jmethodID inner = (*env)->GetStaticMethodID(env, class, "inner", "(Ljava/lang/String;)V");
    (*env)->CallStaticVoidMethod(env, class, inner, ending);
    counter++;
}

JNIEXPORT void JNICALL Java_Borders_callBack(JNIEnv *env, jclass class, jstring ending)
{
    call_java(env, class, ending);
    counter++;
}
